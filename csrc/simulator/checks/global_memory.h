// Which bytes of global memory a launch may touch, and who has touched them.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "csrc/simulator/checks/core_order.h"
#include "csrc/simulator/core/simulate.h"

namespace ascend_kernels::sim {

class GlobalMemory {
 public:
  // Unless `exact`, only the span of each region is known and no access is remembered.
  GlobalMemory(const std::vector<Region>& regions, bool exact);

  void StartLaunch(int64_t cores, Stamp now);

  // Each fails unless the instruction last issued may make the access. That of the scalar pipe
  // goes through the core's cache, unless it is `uncached`.
  void Read(const Hazards& hazards, uintptr_t address, int64_t bytes, bool uncached = false);
  void Write(const Hazards& hazards, uintptr_t address, int64_t bytes, bool uncached = false);
  // An atomic operation, which needs no order with others of its kind.
  void Update(const Hazards& hazards, uintptr_t address, int64_t bytes);
  // Writes back and drops the cached line at `address`, or every line if that is 0.
  void CleanCache(const Hazards& hazards, uintptr_t address);
  // For flags, whose races are meant.
  void CheckWritable(uintptr_t address, int64_t bytes, bool initialised);

  // The value of a scalar access. Unless `exact`, what is stored is kept apart from the tensors.
  uint64_t Load(uintptr_t address, int bytes);
  void Store(uintptr_t address, int bytes, uint64_t value);

  // Whether the tensors around `address` include an output.
  bool MayChange(uintptr_t address);
  std::string Locate(uintptr_t address) const;
  // The start of the tensors around `address`.
  uintptr_t BaseOf(uintptr_t address);
  // Empty if all that had to be written was.
  std::string DescribeUnwritten();

  CoreOrder order;

 private:
  // One for each granule: its permissions until it is touched, and from then on 4 * stamp + pipe.
  // The vector pipe never comes here, so its number marks a scalar write that has reached memory.
  using Cell = uint32_t;
  using Cells = std::unique_ptr<Cell[], decltype(&std::free)>;
  static constexpr Cell kReadable = 1, kWritable = 2, kFirstTouch = 4;

  // Regions whose spans meet.
  struct Arena {
    uintptr_t begin, end;
    int granule_shift = 0;
    Cells writes{nullptr, std::free};   // Null where all is readable and nothing writable.
    Cells reads{nullptr, std::free};    // Null until something writable could have been read.
    Cells updates{nullptr, std::free};  // Null until the first atomic operation.
    bool writable = false;
    int64_t written = 0;  // Granules.

    int64_t First(uintptr_t address) const { return (address - begin) >> granule_shift; }
    Cells Allocate() const;
    int64_t End(uintptr_t address) const { return ((address - 1 - begin) >> granule_shift) + 1; }
    // Calls `visit(cell, address, first cell, length)` for each run of equal cells.
    template <typename Visit>
    void ForEachRun(const Cells& cells, uintptr_t address, int64_t bytes, Visit visit) const;
  };

  struct CachedLine {
    Stamp loaded;
    std::vector<Cell> missed = {};  // Writes that were made by then, but not waited for.
  };

  void AddCells(Arena& arena, const std::vector<const Region*>& members);
  Arena* Find(uintptr_t address);
  Arena& Enclosing(uintptr_t address, int64_t bytes, Access access);
  [[noreturn]] void FailOutside(uintptr_t address, Access access) const;

  Arena& Writable(uintptr_t address, int64_t bytes);
  void CheckRights(Cell cell, bool reads, bool writes, uintptr_t address) const;
  bool IsUnseen(Cell cell) const;
  void CheckOrder(const Hazards& hazards, Cell earlier, const char* theirs, const char* ours,
                  uintptr_t address) const;
  void CheckWrittenBack(const Hazards& hazards, Cell write, bool cached, const char* ours,
                        uintptr_t address) const;
  void CheckAfter(const Hazards& hazards, const Arena& arena, const Cells& earlier,
                  const char* theirs, const char* ours, uintptr_t address, int64_t bytes) const;
  void Remember(const Hazards& hazards, const Arena& arena, Cells& cells, uintptr_t address,
                int64_t bytes);
  void UseCacheLine(const Hazards& hazards, const Arena& arena, uintptr_t address, int64_t bytes,
                    Access access);

  const std::vector<Region>& regions_;
  const bool exact_;
  std::unordered_map<uintptr_t, uint8_t> stored_apart_;
  std::vector<Arena> arenas_;
  std::vector<std::unordered_map<uintptr_t, CachedLine>> cached_;  // By core and address.
};

}  // namespace ascend_kernels::sim
