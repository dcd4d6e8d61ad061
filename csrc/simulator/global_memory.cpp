#include "csrc/simulator/global_memory.h"

#include <algorithm>

#include "csrc/simulator/error.h"
#include "csrc/simulator/region_rows.h"

namespace ascend_kernels::sim {
namespace {

constexpr uint32_t kReadable = 1, kWritable = 2, kFirstTouch = 4;
constexpr uintptr_t kCacheLineBytes = 64;

uint32_t Touch(const Hazards& hazards) {
  return uint32_t{kPipes} * hazards.now() + static_cast<int>(PipeOf(hazards.agent()));
}
Stamp StampOf(uint32_t cell) { return cell / kPipes; }
Pipe PipeOfCell(uint32_t cell) { return static_cast<Pipe>(cell % kPipes); }

const char* Does(Access access) { return access == Access::kRead ? "reads" : "writes"; }

// Calls `visit(cell, index, length)` for each run of equal cells.
template <typename Visit>
void ForEachRun(const uint32_t* cells, int64_t first, int64_t end, Visit visit) {
  uint32_t differences = 0;
  for (int64_t i = first; i < end; ++i) differences |= cells[i] ^ cells[first];
  for (int64_t i = differences == 0 ? end : first + 1; i <= end; ++i) {
    if (i < end && cells[i] == cells[first]) continue;
    visit(cells[first], first, i - first);
    first = i;
  }
}

}  // namespace

GlobalMemory::GlobalMemory(const std::vector<Region>& regions, bool exact) : regions_(regions) {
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
    arena.writable |= region->writable;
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

void GlobalMemory::StartCore(int64_t index, Stamp now) {
  core_starts_.resize(index);
  core_starts_.push_back(now);
}

GlobalMemory::Arena* GlobalMemory::Find(uintptr_t address) {
  for (Arena& arena : arenas_) {
    if (address >= arena.begin && address < arena.end) return &arena;
  }
  return nullptr;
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

bool GlobalMemory::IsOfAnotherCore(Cell cell) const {
  return StampOf(cell) > core_starts_.front() && StampOf(cell) <= core_starts_.back();
}

void GlobalMemory::CheckOrder(const Hazards& hazards, Cell earlier, Access theirs, Access ours,
                              uintptr_t address) const {
  const Stamp stamp = StampOf(earlier);
  if (IsOfAnotherCore(earlier)) {
    const auto after = std::lower_bound(core_starts_.begin(), core_starts_.end(), stamp);
    Fail("it %s %s, which core %ld also %s (%s)", Does(ours), Locate(address).c_str(),
         after - core_starts_.begin() - 1, Does(theirs), hazards.DescribeStamp(stamp).c_str());
  }
  const bool cached = theirs == Access::kWrite && PipeOfCell(earlier) == Pipe::kS;
  if (cached && hazards.agent() != Agent::kS && stamp > core_starts_.front()) {
    Fail("it %s %s, which %s wrote to a cache that copies do not see", Does(ours),
         Locate(address).c_str(), hazards.DescribeStamp(stamp).c_str());
  }
  if (!hazards.IsComplete(PipeOfCell(earlier), stamp)) {
    Fail("race in global memory: it %s %s, which %s %s, and nothing makes %s wait for %s",
         Does(ours), Locate(address).c_str(), hazards.DescribeStamp(stamp).c_str(), Does(theirs),
         NameOf(PipeOf(hazards.agent())), NameOf(PipeOfCell(earlier)));
  }
}

void GlobalMemory::Read(const Hazards& hazards, uintptr_t address, int64_t bytes) {
  Arena& arena = Enclosing(address, bytes, Access::kRead);
  if (!arena.writes) return;
  const int64_t first = arena.First(address), end = arena.End(address + bytes);
  ForEachRun(arena.writes.get(), first, end, [&](Cell cell, int64_t index, int64_t) {
    const uintptr_t at = arena.begin + (index << arena.granule_shift);
    if (cell >= kFirstTouch) return CheckOrder(hazards, cell, Access::kWrite, Access::kRead, at);
    if (cell == kWritable) Fail("it reads %s before anything writes it", Locate(at).c_str());
    if (cell == 0) FailOutside(at, Access::kRead);
  });
  if (!arena.writable) return;
  if (!arena.reads) arena.reads = arena.Allocate();
  // Another core's read stays on record, since no later write can be ordered with it.
  const Cell touch = Touch(hazards);
  for (Cell *cell = &arena.reads[first], *last = cell + (end - first); cell < last; ++cell) {
    *cell = IsOfAnotherCore(*cell) ? *cell : touch;
  }
}

void GlobalMemory::Write(const Hazards& hazards, uintptr_t address, int64_t bytes) {
  Arena& arena = Enclosing(address, bytes, Access::kWrite);
  const auto fail_input = [&](uintptr_t at) {
    Fail("it writes %s, which is not an output", Locate(at).c_str());
  };
  if (!arena.writes) fail_input(address);
  const int64_t first = arena.First(address), end = arena.End(address + bytes);
  const auto address_of = [&](int64_t index) {
    return arena.begin + (index << arena.granule_shift);
  };
  ForEachRun(arena.writes.get(), first, end, [&](Cell cell, int64_t index, int64_t length) {
    if (cell == 0) FailOutside(address_of(index), Access::kWrite);
    if (cell == kReadable) fail_input(address_of(index));
    if (cell < kFirstTouch) return void(arena.written += length);
    CheckOrder(hazards, cell, Access::kWrite, Access::kWrite, address_of(index));
  });
  if (arena.reads) {
    ForEachRun(arena.reads.get(), first, end, [&](Cell cell, int64_t index, int64_t) {
      if (cell != 0) CheckOrder(hazards, cell, Access::kRead, Access::kWrite, address_of(index));
    });
  }
  if (hazards.agent() == Agent::kS) CheckCacheLine(arena, address);
  std::fill(arena.writes.get() + first, arena.writes.get() + end, Touch(hazards));
}

void GlobalMemory::CheckCacheLine(const Arena& arena, uintptr_t address) const {
  const uintptr_t line = address - (address - arena.begin) % kCacheLineBytes;
  const int64_t end = arena.End(std::min(line + kCacheLineBytes, arena.end));
  for (int64_t index = arena.First(line); index < end; ++index) {
    if (IsOfAnotherCore(arena.writes[index])) {
      Fail("it writes %s through this core's cache, and another core writes the same 64-byte line",
           Locate(address).c_str());
    }
  }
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
      const Cell* missed = std::find_if(first, last, [](Cell cell) { return cell < kFirstTouch; });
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
  Fail("it %s outside the elements of every tensor, at %s", Does(access), Locate(address).c_str());
}

}  // namespace ascend_kernels::sim
