#include "op_host/rotary.h"

#include "op_host/errors.h"
#include "op_host/rotary_problem.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels {
namespace {

using rotary::TilePiece;
using rotary::Width;

constexpr int64_t kLongestRow = 2048;      // Fits UB with every dtype and pass.
constexpr int64_t kShortestSegment = 256;  // A shorter one copies slowly.

// The widest piece, up to `limit`. A remainder costs sums two more launches, so they avoid one.
int64_t PieceWidth(int64_t length, int64_t limit, const RotaryOptions& options) {
  if (options.pass != RotaryPass::kTableGrad) return limit;
  for (int64_t width = limit; width >= kShortestSegment; width -= options.interleave ? 2 : 1) {
    if (length % width == 0) return width;
  }
  return limit;
}

// Whether to copy the halves of a row apart, each to a block, so that no partner need be gathered.
bool SplitsHalves(int64_t width, const RotaryOptions& options) {
  return options.pass == RotaryPass::kTableGrad && !options.interleave && width / 2 % 2 != 0 &&
         width / 2 >= kShortestSegment;
}

// Channels `start` to `start + length`, with their partners `distance` further on if there are two
// segments, as pieces that fit UB: the equal ones along a new axis, and then the rest.
void TileChannels(const RotaryOperands& operands, int64_t start, int64_t length, int64_t distance,
                  uint32_t segments, const RotaryOptions& options, const Platform& platform,
                  std::vector<RotaryPiece>& pieces) {
  const int64_t longest = PieceWidth(length, kLongestRow / segments, options);
  const int64_t whole = length / longest;
  for (const auto& [first, count, width] :
       {std::array{start, whole, longest},
        std::array{start + whole * longest, int64_t{1}, length % longest}}) {
    if (count * width == 0) continue;
    RotaryOperands views;
    for (size_t i = 0; i < kRotaryOperands; ++i) {
      const bool has_channels = first < Width(operands[i]);
      TensorView& view = views[i];
      view = operands[i].Narrow(operands[i].Rank() - 1, has_channels ? first : 0, count);
      view.strides.back() = has_channels ? width : 0;
      if (segments == 2) view.sizes.push_back(2), view.strides.push_back(distance);
      view.sizes.push_back(has_channels ? width : 0), view.strides.push_back(1);
    }
    pieces.push_back(TilePiece(views, segments, options, platform));
  }
}

}  // namespace

void rotary::Check(const RotaryOperands& operands, const Platform& platform) {
  for (const TensorView& operand : operands) {
    if (Width(operand) > 1 && operand.strides.back() != 1) {
      throw StridedError("the last axis is not dense");
    }
  }
  if (platform.arch != Arch::k310P) return;
  if (operands[kRotaryX].dtype == DType::kBFloat16) {
    throw UnsupportedError("the 310P has no bfloat16");
  }
  for (const TensorView& operand : operands) {
    if (Width(operand) * ElementBytes(operands[kRotaryX].dtype) % kBlockBytes != 0) {
      throw UnsupportedError("the 310P copies only rows that are a multiple of 32 bytes");
    }
  }
}

std::vector<RotaryPiece> TileRotary(const RotaryOperands& all_channels,
                                    const RotaryOptions& options, const Platform& platform) {
  const int64_t rotated = Width(all_channels[kRotaryCos]);
  RotaryOperands operands = all_channels;
  if (options.pass == RotaryPass::kTableGrad) {
    for (TensorView& operand : operands) operand.sizes.back() = rotated;
  }
  rotary::Check(operands, platform);
  const int64_t width = Width(operands[kRotaryX]);
  if (width <= kLongestRow && !SplitsHalves(width, options))
    return {TilePiece(operands, 1, options, platform)};

  const uint32_t segments = options.interleave ? 1 : 2;
  if (platform.arch == Arch::k310P &&
      rotated / segments * ElementBytes(operands[kRotaryX].dtype) % kBlockBytes != 0) {
    throw UnsupportedError("the 310P copies only half rows that are a multiple of 32 bytes");
  }
  std::vector<RotaryPiece> pieces;
  const int64_t turning = rotated / segments;
  // A launch reads one run of each row of a cache.
  const int64_t run = options.Cached() ? kLongestRow / segments : turning;
  for (int64_t start = 0; start < turning; start += run) {
    RotaryOptions of_run = options;
    of_run.cache.first_pair = start * segments / 2;
    TileChannels(operands, start, std::min(run, turning - start), turning, segments, of_run,
                 platform, pieces);
  }
  TileChannels(operands, rotated, width - rotated, 0, 1, options, platform, pieces);
  return pieces;
}

std::vector<RotaryPiece> TileRotaryPair(const RotaryOperands& q, const RotaryOperands& k,
                                        const RotaryOptions& options, const Platform& platform) {
  const bool together =
      platform.cores > 1 && std::max(Width(q[kRotaryX]), Width(k[kRotaryX])) <= kLongestRow;
  Platform q_share = platform, k_share = platform;
  if (together) {
    // Loading and preparing the tables weighs more on k, which has fewer heads to share that.
    const double tables = q[kRotaryCos].Elements() * (options.Cached() ? 12 : 4);
    const double q_work = q[kRotaryX].Elements() + tables, k_work = k[kRotaryX].Elements() + tables;
    const double fraction = q_work / (q_work + k_work);
    constexpr double kCyclesPerElement = 0.1;
    const auto cores = static_cast<uint32_t>(
        std::max<int64_t>(CoresWorthStarting((q_work + k_work) * kCyclesPerElement, platform), 2));
    q_share.cores = std::clamp(static_cast<uint32_t>(cores * fraction), 1u, cores - 1);
    k_share.cores = cores - q_share.cores;
    q_share.l2_bytes = static_cast<uint64_t>(platform.l2_bytes * fraction);
    k_share.l2_bytes -= q_share.l2_bytes;
  }
  std::vector<RotaryPiece> pieces = TileRotary(q, options, q_share);
  for (RotaryPiece& piece : TileRotary(k, options, k_share)) {
    if (together) piece.tiling.first_core = pieces.front().tiling.cores;
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace ascend_kernels
