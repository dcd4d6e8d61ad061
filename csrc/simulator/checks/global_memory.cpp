#include "csrc/simulator/checks/global_memory.h"

#include <algorithm>
#include <cstring>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/region_rows.h"

namespace ascend_kernels::sim {
GlobalMemory::GlobalMemory(const std::vector<Region>& regions, bool exact)
    : regions_(regions), exact_(exact) {
  std::vector<const Region*> sorted;
  for (const Region& region : regions) {
    if (RegionRows(region).End() > region.address) sorted.push_back(&region);
  }
  std::sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return a->address < b->address; });
  for (auto next = sorted.begin(); next != sorted.end();) {
    const auto first = next;
    Arena arena{(*first)->address, (*first)->address};
    for (; next != sorted.end() && (*next)->address <= arena.end; ++next) {
      arena.end = std::max(arena.end, RegionRows(**next).End());
      arena.writable |= (*next)->writable;
    }
    if (exact) AddCells(arena, {first, next});
    arenas_.push_back(std::move(arena));
  }
}

// Pages from calloc cost nothing until touched, so a small view of a vast tensor stays cheap.
GlobalMemory::Cells GlobalMemory::Arena::Allocate() const {
  Cells cells(static_cast<Cell*>(std::calloc(End(end), sizeof(Cell))), std::free);
  if (!cells) throw std::bad_alloc();
  return cells;
}

void GlobalMemory::AddCells(Arena& arena, const std::vector<const Region*>& members) {
  std::vector<std::pair<RegionRows, Cell>> parts;
  uintptr_t alignments = 0;
  for (const Region* region : members) {
    const RegionRows rows(*region);
    const Cell rights = (region->readable ? kReadable : 0) | (region->writable ? kWritable : 0);
    if (parts.empty() || parts.back().second != rights || !parts.back().first.Absorb(rows)) {
      parts.emplace_back(rows, rights);
    }
    alignments |= region->element_bytes | (region->address - arena.begin);
  }
  const auto plain = [](const auto& part) {
    return part.first.IsOneRow() && part.second == kReadable;
  };
  if (std::all_of(parts.begin(), parts.end(), plain)) return;
  arena.granule_shift = __builtin_ctzl(alignments);
  arena.writes = arena.Allocate();
  for (const auto& part : parts) {
    part.first.ForEach([&, rights = part.second](uintptr_t begin, uintptr_t end) {
      Cell* const first = arena.writes.get() + arena.First(begin);
      Cell* const last = arena.writes.get() + arena.End(end);
      // Reading a fresh page before writing it would fault twice.
      if (&part == &parts.front()) return std::fill(first, last, rights);
      for (Cell* cell = first; cell < last; ++cell) *cell |= rights;
    });
  }
}

void GlobalMemory::StartLaunch(int64_t cores, Stamp now) {
  order.StartLaunch(cores, now);
  cached_.assign(cores, {});
}

GlobalMemory::Arena* GlobalMemory::Find(uintptr_t address) {
  for (Arena& arena : arenas_) {
    if (address >= arena.begin && address < arena.end) return &arena;
  }
  return nullptr;
}

uint64_t GlobalMemory::Load(uintptr_t address, int bytes) {
  Enclosing(address, bytes, Access::kRead);
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), bytes);
  for (int i = 0; !stored_apart_.empty() && i < bytes; ++i) {
    const auto found = stored_apart_.find(address + i);
    if (found != stored_apart_.end()) reinterpret_cast<uint8_t*>(&value)[i] = found->second;
  }
  return value;
}

void GlobalMemory::Store(uintptr_t address, int bytes, uint64_t value) {
  if (exact_) return void(std::memcpy(reinterpret_cast<void*>(address), &value, bytes));
  for (int i = 0; i < bytes; ++i) stored_apart_[address + i] = value >> 8 * i;
}

bool GlobalMemory::MayChange(uintptr_t address) {
  const Arena* arena = Find(address);
  return arena != nullptr && arena->writable;
}

uintptr_t GlobalMemory::BaseOf(uintptr_t address) {
  const Arena* arena = Find(address);
  return arena != nullptr ? arena->begin : 0;
}

GlobalMemory::Arena& GlobalMemory::Enclosing(uintptr_t address, int64_t bytes, Access access) {
  Arena* arena = Find(address);
  if (arena == nullptr) FailOutside(address, access);
  if (address + bytes > arena->end) FailOutside(arena->end, access);
  return *arena;
}

std::string GlobalMemory::DescribeUnwritten() {
  std::string problem;
  for (const Region& region : regions_) {
    const Arena* arena = Find(region.address);
    if (!region.must_be_written || arena == nullptr || !arena->writes) continue;
    if (arena->written == arena->End(arena->end)) continue;
    RegionRows(region).ForEach([&](uintptr_t begin, uintptr_t end) {
      const Cell* first = arena->writes.get() + arena->First(begin);
      const Cell* last = arena->writes.get() + arena->End(end);
      const Cell* missed = std::find_if(first, last, [&](const Cell& cell) {
        const bool updated = arena->updates && arena->updates[&cell - arena->writes.get()] != 0;
        return cell < kFirstTouch && !updated;
      });
      if (missed == last || !problem.empty()) return;
      const uintptr_t offset = begin + ((missed - first) << arena->granule_shift) - region.address;
      problem = Format("no core writes byte %lu of %s", offset, region.name.c_str());
    });
  }
  return problem;
}

std::string GlobalMemory::Locate(uintptr_t address) const {
  const Region* nearest = nullptr;
  uintptr_t least = UINTPTR_MAX;
  for (const Region& region : regions_) {
    const uintptr_t end = RegionRows(region).End();
    const uintptr_t distance =
        address < region.address ? region.address - address : std::max(address + 1, end) - end;
    if (distance < least) std::tie(nearest, least) = std::pair(&region, distance);
  }
  if (nearest == nullptr) return Format("address %#lx", address);
  return Format("byte %ld of %s (which spans %lu bytes)",
                static_cast<int64_t>(address - nearest->address), nearest->name.c_str(),
                RegionRows(*nearest).End() - nearest->address);
}

void GlobalMemory::FailOutside(uintptr_t address, Access access) const {
  Fail("it %s outside the elements of every tensor, at %s",
       access == Access::kRead ? "reads" : "writes", Locate(address).c_str());
}

}  // namespace ascend_kernels::sim
