#include "op_host/rotary.h"

#include "csrc/cpu/rotary.h"
#include "csrc/ops/declaration.h"
#include "csrc/ops/sum_parts.h"

namespace ascend_kernels::ops {
namespace {

using Mode = const std::string&;

bool Interleaves(Mode mode) { return mode == "interleave"; }

// A launch that turns q, and k if there is one.
class Rotation {
 public:
  Rotation(Target& target, const char* kernel) : target_(target), kernel_(kernel) {}

  // The operands' tables are then only views to tile by.
  Rotation& WithCache(Tensor positions, Tensor cache) {
    positions_ = positions, cache_ = cache;
    return *this;
  }

  void Plan(const RotaryOperands& q, const std::optional<RotaryOperands>& k,
            const RotaryOptions& options) {
    const Platform& platform = target_.GetPlatform();
    if (const auto tokens = TileRotaryTokens(q, k, options, platform)) {
      std::vector<RotaryPiece> both = {{q, {}}};
      if (k) both.push_back({*k, {}});
      return Launch(both.data(), both.size(), *tokens);
    }
    const std::vector<RotaryPiece> pieces =
        k ? TileRotaryPair(q, *k, options, platform) : TileRotary(q, options, platform);
    if (pieces.back().tiling.first_core != 0) return Launch(pieces.data(), 2, {});
    for (const RotaryPiece& piece : pieces) Launch(&piece, 1, {});
  }

 private:
  void Launch(const RotaryPiece* pieces, size_t count, const RotaryTokensTiling& tokens) {
    const RotaryOperands& first = pieces[0].operands;
    RotaryLaunch launch{first[kRotaryX].dtype, first[kRotarySin].dtype, {}, tokens};
    std::vector<Binding> bindings = {
        Reads(launch.jobs[0].operands[kRotaryCos], positions_.value_or(first[kRotaryCos])),
        Reads(launch.jobs[0].operands[kRotarySin], cache_.value_or(first[kRotarySin]))};
    for (size_t i = 0; i < count; ++i) {
      RotaryJob& job = launch.jobs[i];
      job.tiling = pieces[i].tiling;
      bindings.push_back(Reads(job.operands[kRotaryX], pieces[i].operands[kRotaryX]));
      bindings.push_back(Writes(job.operands[kRotaryOut], pieces[i].operands[kRotaryOut]));
    }
    target_.Launch(kernel_, launch, std::move(bindings));
  }

  Target& target_;
  const char* kernel_;
  std::optional<TensorView> positions_, cache_;
};

template <RotaryPass kPass>
void Rotate(Target& target, Tensor out, Tensor x, Tensor cos, Tensor sin, Mode mode) {
  if (target.IsCpu()) {
    return cpu::Rotary(out, x, cos, sin, Interleaves(mode), kPass == RotaryPass::kTransposed,
                       target.Threads());
  }
  Rotation(target, "rotary").Plan({out, x, cos, sin}, {}, {Interleaves(mode), kPass});
}
ASCEND_OPERATOR(rotary_mul, Rotate<RotaryPass::kForward>);
ASCEND_OPERATOR(rotary_mul_grad, Rotate<RotaryPass::kTransposed>);

template <RotaryPass kPass>
void RotateBoth(Target& target, Tensor q_out, Tensor k_out, Tensor q, Tensor k, Tensor cos,
                Tensor sin, Mode mode) {
  if (target.IsCpu()) {
    Rotate<kPass>(target, q_out, q, cos, sin, mode);
    return Rotate<kPass>(target, k_out, k, cos, sin, mode);
  }
  Rotation(target, "rotary_qk")
      .Plan({q_out, q, cos, sin}, RotaryOperands{k_out, k, cos, sin}, {Interleaves(mode), kPass});
}
ASCEND_OPERATOR(rotary_qk, RotateBoth<RotaryPass::kForward>);
ASCEND_OPERATOR(rotary_qk_grad, RotateBoth<RotaryPass::kTransposed>);

// In place, the other channels need not move.
TensorView Turning(Tensor x, Tensor table) { return x.Narrow(x.Rank() - 1, 0, table.sizes.back()); }

void RotateBothInPlace(Target& target, Tensor q, Tensor k, Tensor cos, Tensor sin, Mode mode) {
  const TensorView q_part = Turning(q, cos), k_part = Turning(k, cos);
  RotateBoth<RotaryPass::kForward>(target, q_part, k_part, q_part, k_part, cos, sin, mode);
}
ASCEND_OPERATOR(_rotary_qk_, RotateBothInPlace);

void RotateFromCache(Target& target, const cpu::Turn& q, const std::optional<cpu::Turn>& k,
                     Tensor positions, Tensor cache, Mode mode) {
  if (target.IsCpu()) {
    return cpu::RotaryCached(q, k, positions, cache, Interleaves(mode), target.Threads());
  }
  const TensorView table{0,
                         cache.dtype,
                         {positions.sizes[0], 1, cache.sizes[1]},
                         {positions.strides[0], 0, cache.strides[1]}};
  const auto operands = [&](const cpu::Turn& turn) -> RotaryOperands {
    return {Turning(turn.out, cache), Turning(turn.x, cache), table, table};
  };
  RotaryCache rows{};
  rows.rows = cache.sizes[0];
  rows.row_stride = cache.strides[0];
  rows.position_stride = positions.strides[0];
  rows.all_pairs = cache.sizes[1] / 2;
  rows.position_bytes = static_cast<uint32_t>(ElementBytes(positions.dtype));
  Rotation(target, "rotary_cached")
      .WithCache(positions, cache)
      .Plan(operands(q), k ? std::optional(operands(*k)) : std::nullopt,
            {Interleaves(mode), RotaryPass::kForward, rows});
}

void FromCacheInPlace(Target& target, Tensor q, OptionalTensor k, Tensor positions, Tensor cache,
                      Mode mode) {
  const auto k_turn = k ? std::optional(cpu::Turn{*k, *k}) : std::nullopt;
  RotateFromCache(target, {q, q}, k_turn, positions, cache, mode);
}
ASCEND_OPERATOR(_rotary_cached_, FromCacheInPlace);

// These two serve compiled code. Their outputs hold only the channels that turn.
void OneFromCache(Target& target, Tensor out, Tensor q, Tensor positions, Tensor cache, Mode mode) {
  RotateFromCache(target, {out, q}, std::nullopt, positions, cache, mode);
}
ASCEND_OPERATOR(_rotary_cached_q, OneFromCache);

void BothFromCache(Target& target, Tensor q_out, Tensor k_out, Tensor q, Tensor k, Tensor positions,
                   Tensor cache, Mode mode) {
  RotateFromCache(target, {q_out, q}, cpu::Turn{k_out, k}, positions, cache, mode);
}
ASCEND_OPERATOR(_rotary_cached_qk, BothFromCache);

void TableGradients(Target& target, Tensor dcos, Tensor dsin, Tensor grad, Tensor x, Tensor /*cos*/,
                    Tensor /*sin*/, Mode mode) {
  if (target.IsCpu()) {
    return cpu::RotaryTableGrad(dcos, dsin, grad, x, Interleaves(mode), target.Threads());
  }
  const RotaryOptions options{Interleaves(mode), RotaryPass::kTableGrad};
  for (const auto& [operands, tiling] :
       TileRotary({grad, x, dcos, dsin}, options, target.GetPlatform())) {
    const bool shared = tiling.parts > 1;
    const auto sums_for = [&, &tiling = tiling](Tensor table) {
      return shared ? PartsOf(target, table, tiling.parts, tiling.part_stride) : table;
    };
    const TensorView cos = sums_for(operands[kRotaryCos]), sin = sums_for(operands[kRotarySin]);
    RotaryLaunch launch{x.dtype, cos.dtype, {{{}, tiling}, {}}, {}};
    auto& at = launch.jobs[0].operands;
    target.Launch(
        "rotary_table_grad", launch,
        {Reads(at[kRotaryOut], operands[kRotaryOut]), Reads(at[kRotaryX], operands[kRotaryX]),
         Writes(at[kRotaryCos], cos), Writes(at[kRotarySin], sin)});
    if (shared) PlanSumParts(target, operands[kRotaryCos], cos, operands[kRotarySin], sin);
  }
}
ASCEND_OPERATOR(rotary_table_grad, TableGradients);

}  // namespace
}  // namespace ascend_kernels::ops
