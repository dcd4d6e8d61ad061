#include "csrc/simulator/timing/memory_system.h"

#include <algorithm>

namespace ascend_kernels::timing {
namespace {

constexpr uint32_t kLineBytes = 512;

// Bits `first` to `last` of a page.
uint64_t SectorMask(uint64_t first, uint64_t last) {
  return (~uint64_t{0} << first) & (~uint64_t{0} >> (kSectorsPerPage - 1 - last));
}

// How many aligned pieces of 1, 2 or 4 sectors hold one of `sectors`.
uint32_t CountPieces(uint64_t sectors, uint32_t piece_bytes) {
  if (piece_bytes >= 2 * kSectorBytes) sectors = (sectors | sectors >> 1) & 0x5555555555555555;
  if (piece_bytes >= 4 * kSectorBytes) sectors = (sectors | sectors >> 2) & 0x1111111111111111;
  return CountSectors(sectors);
}

}  // namespace

MemorySystem::MemorySystem(const ChipModel& chip, uint32_t cores, const L2Contents& l2)
    : chip_(chip), cache_(chip.memory.l2_usable_bytes, l2), latest_(cores) {}

MemorySystem::Traffic MemorySystem::Route(const Transfer& transfer, bool store) {
  uint32_t piece_bytes = kSectorBytes;
  while (piece_bytes < std::min(transfer.burst_bytes, chip_.memory.max_piece_bytes)) {
    piece_bytes *= 2;
  }
  L2Cache::Tensor& tensor = cache_.TensorAt(transfer.gm_base);
  uint64_t l2_pieces = 0, memory_pieces = 0;
  double written_back = 0;
  int64_t offset = static_cast<int64_t>(transfer.gm_address - transfer.gm_base);
  for (uint32_t burst = 0; burst < transfer.bursts; ++burst, offset += transfer.gm_pitch) {
    const uint64_t begin = std::max<int64_t>(offset, 0);
    const uint64_t last = (begin + transfer.burst_bytes - 1) / kSectorBytes;
    for (uint64_t sector = begin / kSectorBytes; sector <= last;) {
      const uint64_t stop = std::min(last, sector | (kSectorsPerPage - 1));
      const uint64_t sectors = SectorMask(sector % kSectorsPerPage, stop % kSectorsPerPage);
      L2Cache::Page& page = L2Cache::PageOf(tensor, sector / kSectorsPerPage);
      if (!(store && transfer.bypass_l2)) cache_.FindReused(page, sectors);
      const bool misses = store ? transfer.bypass_l2 : (sectors & ~page.present) != 0;
      (misses ? memory_pieces : l2_pieces) += CountPieces(sectors, piece_bytes);
      if (!transfer.bypass_l2) written_back += cache_.Fill(page, sectors, store);
      sector = stop + 1;
    }
  }
  const double least = transfer.bypass_l2 ? chip_.memory.min_bypass_piece_bytes : 0;
  return {static_cast<double>(l2_pieces * piece_bytes),
          memory_pieces * std::max<double>(piece_bytes, least), written_back * kSectorBytes};
}

bool MemorySystem::SharesLine(uint32_t core, const LatestCopy& copy, double start_ns) const {
  return std::any_of(latest_.begin(), latest_.end(), [&](const LatestCopy& other) {
    return other.line == copy.line && other.base == copy.base && other.done_ns > start_ns &&
           &other != &latest_[core];
  });
}

double MemorySystem::Queue(double memory_bytes, double hit_bytes, double start_ns) {
  const MemoryModel& memory = chip_.memory;
  const double wait_ns = std::max(0.0, memory_free_ns_ - start_ns);
  const double efficiency =
      1 - (1 - memory.idle_efficiency) * memory.ramp_ns / (memory.ramp_ns + wait_ns);
  const double miss_ns = memory_bytes / memory.memory_bytes_per_ns;
  const double hit_ns = hit_bytes / memory.l2_bytes_per_ns;
  memory_busy_ns_ += miss_ns + hit_ns;
  return memory_free_ns_ = start_ns + wait_ns + miss_ns / efficiency + hit_ns;
}

MemorySystem::Served MemorySystem::Serve(uint32_t core, const Transfer& transfer, bool store,
                                         double start_ns) {
  const CopyModel& copy = chip_.copy;
  const MemoryModel& memory = chip_.memory;
  const Traffic traffic = Route(transfer, store);

  const double issue_ns =
      std::max(copy.copy_cycles, copy.burst_cycles * transfer.bursts) / chip_.cycles_per_ns;
  const double port_ns =
      store ? (traffic.l2 + traffic.memory) / copy.store_bytes_per_ns
            : traffic.l2 / copy.hit_bytes_per_ns + traffic.memory / copy.miss_bytes_per_ns;
  double end_ns = start_ns + std::max(issue_ns, port_ns);

  LatestCopy latest{transfer.gm_base, (transfer.gm_address - transfer.gm_base) / kLineBytes};
  const double slowdown = SharesLine(core, latest, start_ns) ? memory.same_line_slowdown : 1;
  const double l2_bytes = slowdown * traffic.l2;
  const double memory_bytes = slowdown * traffic.memory * (store ? memory.write_cost : 1) +
                              traffic.written_back * memory.write_cost;
  if (store) {
    store_free_ns_ = std::max(store_free_ns_, start_ns) + l2_bytes / memory.l2_bytes_per_ns;
    end_ns = std::max(end_ns, store_free_ns_);
    if (memory_bytes > 0) end_ns = std::max(end_ns, Queue(memory_bytes, 0, start_ns));
  } else {
    // Hits and misses return by one path, so their times add.
    end_ns = std::max(end_ns, Queue(memory_bytes, l2_bytes, start_ns));
  }

  const double load_latency_ns = traffic.memory > 0 ? copy.miss_latency_ns : copy.hit_latency_ns;
  latest.done_ns = end_ns + (store ? copy.store_latency_ns : load_latency_ns);
  latest_[core] = latest;
  return {end_ns, latest.done_ns};
}

}  // namespace ascend_kernels::timing
