// Which bytes of global memory a launch may touch, and who has touched them.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "csrc/simulator/hazards.h"
#include "csrc/simulator/simulate.h"

namespace ascend_kernels::sim {

class GlobalMemory {
 public:
  // Unless `exact`, only the span of each region is known and no access is remembered.
  GlobalMemory(const std::vector<Region>& regions, bool exact);

  void StartCore(int64_t index, Stamp now);

  // Each fails unless the instruction last issued may make the access.
  void Read(const Hazards& hazards, uintptr_t address, int64_t bytes);
  void Write(const Hazards& hazards, uintptr_t address, int64_t bytes);

  // The start of the tensors around `address`.
  uintptr_t BaseOf(uintptr_t address);
  // Empty if all that had to be written was.
  std::string DescribeUnwritten();

 private:
  // One for each granule: its permissions until it is touched, and from then on 4 * stamp + pipe.
  using Cell = uint32_t;
  using Cells = std::unique_ptr<Cell[], decltype(&std::free)>;

  // Regions whose spans meet.
  struct Arena {
    uintptr_t begin, end;
    int granule_shift = 0;
    Cells writes{nullptr, std::free};  // Null where all is readable and nothing writable.
    Cells reads{nullptr, std::free};   // Null until something writable could have been read.
    bool writable = false;
    int64_t written = 0;  // Granules.

    int64_t First(uintptr_t address) const { return (address - begin) >> granule_shift; }
    Cells Allocate() const;
    int64_t End(uintptr_t address) const { return ((address - 1 - begin) >> granule_shift) + 1; }
  };

  void AddCells(Arena& arena, const std::vector<const Region*>& members);
  Arena* Find(uintptr_t address);
  Arena& Enclosing(uintptr_t address, int64_t bytes, Access access);
  void CheckOrder(const Hazards& hazards, Cell earlier, Access theirs, Access ours,
                  uintptr_t address) const;
  void CheckCacheLine(const Arena& arena, uintptr_t address) const;
  bool IsOfAnotherCore(Cell cell) const;
  std::string Locate(uintptr_t address) const;
  [[noreturn]] void FailOutside(uintptr_t address, Access access) const;

  const std::vector<Region>& regions_;
  std::vector<Arena> arenas_;
  std::vector<Stamp> core_starts_;
};

}  // namespace ascend_kernels::sim
