// Tiling for the rotary kernel that takes a few tokens.
#include <limits>

#include "op_host/rotary_problem.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels {
namespace {

using rotary::Loop;
using rotary::Width;

constexpr int64_t kTableElements = 1024;  // Of each table in a tile.
// With more for each core, it pays to load one tile while another is turned.
constexpr int64_t kTileElements = 12288;

struct TokenAxes {
  Loop tokens;
  Loop heads;
};

// Nothing, if more than these two are needed.
std::optional<TokenAxes> FindAxes(const RotaryOperands& operands) {
  TokenAxes axes;
  for (const Loop& axis : rotary::RowAxes(operands, operands[kRotaryX].Rank() - 1)) {
    Loop& role = rotary::SharesTables(axis) ? axes.heads : axes.tokens;
    if (role.size > 1) return {};
    role = axis;
  }
  return axes;
}

TokenHeads HeadsOf(const TokenAxes& axes) {
  const auto strides = [&](uint32_t operand) {
    return HeadStrides{axes.tokens.strides[operand], axes.heads.strides[operand]};
  };
  return {strides(kRotaryX), strides(kRotaryOut), static_cast<uint32_t>(axes.heads.size)};
}

bool HasWholeHalves(const RotaryOperands& operands) {
  const int64_t width = Width(operands[kRotaryCos]);
  return Width(operands[kRotaryX]) == width && width <= kTableElements &&
         width * ElementBytes(operands[kRotaryX].dtype) % (2 * kBlockBytes) == 0;
}

void LayOutRows(uint32_t width, const RotaryOptions& options, RotaryTokensTiling& tiling) {
  const uint32_t half = width / 2;
  if (options.Cached()) {
    tiling.layout = {width, width, {0, 0, half}, {half, 0, half}};
    tiling.cache = options.cache;
    tiling.cache.pairs = tiling.cache.ub_sin_start = half;
    tiling.cache.ub_pitch = width;
    return;
  }
  // The gaps keep each half of the tables in other banks than the half of x that it multiplies.
  const bool transposed = options.pass == RotaryPass::kTransposed;
  const uint32_t sin = tiling.sin_start = width + (transposed ? 0 : kLanes);
  const auto pitch = static_cast<uint32_t>(RoundUp(sin + width, 2 * kLanes));
  const uint32_t minus = transposed ? half : 0, plus = half - minus;
  tiling.layout = {width, pitch, {minus, minus, sin}, {plus, plus, sin + half}};
}

UbPlan PlanBuffers(const RotaryOperands& q, int64_t table_elements, const Platform& platform,
                   RotaryTokensBuffers& at) {
  const int64_t bytes = ElementBytes(q[kRotaryX].dtype);
  const int64_t table_bytes = ElementBytes(q[kRotarySin].dtype);
  const bool in_registers = platform.arch == Arch::k950;
  const int64_t overrun = in_registers ? kRepeatBytes : 0;  // A register is always loaded whole.
  const Bank bank = bytes == sizeof(float) ? Bank::kEven : Bank::kEither;
  UbPlan plan(platform);
  plan.Add(at.in, bank, bytes, overrun);
  plan.Add(at.out, bank, bytes);
  plan.Add(at.tables, Bank::kOdd, 0, table_elements * table_bytes + overrun);
  if (in_registers) return plan;
  if (bytes != sizeof(float)) plan.Add(at.own_terms, Bank::kEven, sizeof(float));
  if (table_bytes != sizeof(float)) {
    plan.Add(at.wide_tables, Bank::kOdd, 0, table_elements * sizeof(float));
  }
  plan.Add(at.partner_terms, Bank::kOdd, sizeof(float));
  return plan;
}

// Rough counts of cycles, which only have to rank tiles.
struct Costs {
  double row;
  double token;
};

Costs CostsOf(const TensorView& x, const RotaryOptions& options, const Platform& platform) {
  const bool in_registers = platform.arch == Arch::k950;
  constexpr double kCopyBytesPerCycle = 30;  // In and then out.
  const int64_t width = Width(x), bytes = ElementBytes(x.dtype);
  const double repeats = 2.0 * CeilDiv(width / 2, kLanes);
  const double casts = bytes == sizeof(float) ? 0 : 2.0 * width / kLanes;
  const double compute = in_registers ? 2 * repeats : 3 * repeats + casts;
  return {width * bytes / kCopyBytesPerCycle + compute, options.Cached() ? 60.0 : 30.0};
}

// One tile for each core, or else none. Cores start one after another, so the last may take less.
std::optional<TileChoice> ChooseOnlyTile(const RotaryTokensTiling& tiling, int64_t most_tokens,
                                         int64_t most_rows, const Costs& costs,
                                         const Platform& platform) {
  // The code for copies of several tokens, or of both q and k, has to be fetched.
  constexpr double kFetchCycles = 300;
  const int64_t all_tokens = tiling.tokens, all_heads = tiling.q.heads + tiling.k.heads;
  std::optional<TileChoice> best;
  double least = std::numeric_limits<double>::max();
  for (int64_t tokens = 1; tokens <= std::min(most_tokens, all_tokens); ++tokens) {
    const int64_t token_tiles = CeilDiv(all_tokens, tokens);
    for (int64_t cuts = 1; cuts <= std::min(all_heads, platform.cores / token_tiles); ++cuts) {
      const int64_t heads = CeilDiv(all_heads, cuts), head_tiles = CeilDiv(all_heads, heads);
      const int64_t cores = token_tiles * head_tiles;
      const double token = heads * costs.row + costs.token;
      const double head_start = head_tiles * CoreStartCycles(platform);
      const int64_t last_tokens = all_tokens - (token_tiles - 1) * tokens;
      const bool mixes = tiling.k.heads > 0 && tiling.q.heads % heads != 0;
      const double cost = StartCycles(cores, platform) + ((tokens > 1) + mixes) * kFetchCycles +
                          std::max(tokens * token - head_start, last_tokens * token);
      if (tokens * heads <= most_rows && cost < least) best = {tokens, heads, cores}, least = cost;
    }
  }
  return best;
}

}  // namespace

std::optional<RotaryTokensTiling> TileRotaryTokens(const RotaryOperands& q,
                                                   const std::optional<RotaryOperands>& k,
                                                   const RotaryOptions& options,
                                                   const Platform& platform) {
  if (options.interleave || platform.arch == Arch::k310P) return {};
  const int64_t elements = q[kRotaryX].Elements() + (k ? (*k)[kRotaryX].Elements() : 0);
  if (elements > platform.cores * kTileElements) return {};
  const std::optional<TokenAxes> q_axes = FindAxes(q), k_axes = k ? FindAxes(*k) : q_axes;
  if (!q_axes || !k_axes || !HasWholeHalves(q) || (k && !HasWholeHalves(*k))) return {};
  const Loop& tokens = q_axes->tokens;
  // Axes merge in the order of memory, which can differ between the two.
  for (const uint32_t table : {kRotaryCos, kRotarySin}) {
    if (k_axes->tokens.size != tokens.size ||
        k_axes->tokens.strides[table] != tokens.strides[table])
      return {};
  }
  rotary::Check(q, platform);
  if (k) rotary::Check(*k, platform);

  RotaryTokensTiling tiling{};
  tiling.q = HeadsOf(*q_axes);
  if (k) tiling.k = HeadsOf(*k_axes);
  tiling.tokens = static_cast<uint32_t>(tokens.size);
  tiling.cos_stride = tokens.strides[kRotaryCos];
  tiling.sin_stride = tokens.strides[kRotarySin];
  const int64_t width = Width(q[kRotaryX]);
  const int64_t heads = tiling.q.heads + tiling.k.heads;
  LayOutRows(static_cast<uint32_t>(width), options, tiling);

  const int64_t most_tokens = kTableElements / width;
  const UbPlan plan = PlanBuffers(q, most_tokens * tiling.layout.table_pitch, platform, tiling.ub);
  const int64_t most_rows = std::min<int64_t>(plan.Capacity() / width, kMaxRepeats);
  const std::optional<TileChoice> tile = ChooseOnlyTile(
      tiling, most_tokens, most_rows, CostsOf(q[kRotaryX], options, platform), platform);
  if (!tile) return {};
  tiling.tile_tokens = static_cast<uint32_t>(tile->rows);
  tiling.tile_heads = static_cast<uint32_t>(tile->cols);
  tiling.head_tiles = static_cast<uint32_t>(CeilDiv(heads, tile->cols));
  tiling.cores = static_cast<uint32_t>(tile->cores);
  tiling.ub.total = plan.Place(tile->rows * tile->cols * width);
  return tiling;
}

}  // namespace ascend_kernels
