// Which sectors of GM are in L2. They leave in the order in which they came.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <unordered_map>

namespace ascend_kernels::timing {

inline constexpr uint32_t kSectorBytes = 128;
inline constexpr uint32_t kSectorsPerPage = 64;

inline uint32_t CountSectors(uint64_t sectors) { return __builtin_popcountll(sectors); }

// What earlier kernels have left in L2, which is always full, as shares of it.
struct L2Contents {
  double dirty_share = 0;   // Has yet to be written to memory.
  double reused_share = 0;  // Is what the launch touches first.
};

class L2Cache {
 public:
  // One bit for each of 64 consecutive sectors.
  struct Page {
    uint64_t present = 0;
    uint64_t dirty = 0;
  };
  // A deque, so that growing it moves no page.
  using Tensor = std::deque<Page>;

  L2Cache(uint64_t bytes, const L2Contents& contents)
      : sectors_(static_cast<int64_t>(bytes / kSectorBytes)),
        free_sectors_(sectors_),
        inherited_sectors_(sectors_),
        reused_sectors_(static_cast<int64_t>(sectors_ * contents.reused_share)),
        inherited_dirty_share_(contents.dirty_share) {}

  // Of the sectors that have been brought in and are still here.
  double DirtyShare() const {
    uint64_t dirty = 0;
    for (const auto& [page, sectors] : arrivals_) dirty += CountSectors(page->dirty & sectors);
    return dirty == 0 ? 0 : static_cast<double>(dirty) / (sectors_ - free_sectors_);
  }

  Tensor& TensorAt(uint64_t base) { return tensors_[base]; }

  static Page& PageOf(Tensor& tensor, uint64_t index) {
    if (index >= tensor.size()) tensor.resize(index + 1);
    return tensor[index];
  }

  // Brings `sectors` in, and returns how many dirty ones had to go to memory to make room.
  double Fill(Page& page, uint64_t sectors, bool dirty) {
    const uint64_t fresh = sectors & ~page.present;
    page.present |= sectors;
    if (dirty) page.dirty |= sectors;
    if (fresh == 0) return 0;
    arrivals_.push_back({&page, fresh});
    free_sectors_ -= CountSectors(fresh);
    const int64_t displaced = std::min<int64_t>(CountSectors(fresh), inherited_sectors_);
    inherited_sectors_ -= displaced;
    double written_back = displaced * inherited_dirty_share_;
    for (; free_sectors_ < 0; arrivals_.pop_front()) {
      const auto [oldest, leaving] = arrivals_.front();
      written_back += CountSectors(oldest->dirty & leaving);
      oldest->present &= ~leaving;
      oldest->dirty &= ~leaving;
      free_sectors_ += CountSectors(leaving);
    }
    return written_back;
  }

  // Takes `sectors` to have been here all along, for as long as the reused share lasts.
  void FindReused(Page& page, uint64_t sectors) {
    if (reused_sectors_ <= 0) return;
    reused_sectors_ -= CountSectors(sectors & ~page.present);
    Fill(page, sectors, /*dirty=*/false);
  }

 private:
  struct Arrival {
    Page* page;
    uint64_t sectors;
  };

  const int64_t sectors_;
  int64_t free_sectors_;  // Not taken by this launch.
  int64_t inherited_sectors_;
  int64_t reused_sectors_;  // Of those, the ones that this launch has yet to find.
  const double inherited_dirty_share_;
  std::unordered_map<uint64_t, Tensor> tensors_;
  std::deque<Arrival> arrivals_;
};

}  // namespace ascend_kernels::timing
