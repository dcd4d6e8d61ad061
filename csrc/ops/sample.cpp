#include "op_host/sample.h"

#include <cfloat>

#include "csrc/cpu/sample.h"
#include "csrc/ops/declaration.h"

namespace ascend_kernels::ops {
namespace {

using namespace sampling;

// Rounding must not turn a positive option into 0, which has a meaning of its own.
float Narrowed(double option) {
  return option == 0 ? 0.0f : static_cast<float>(std::clamp<double>(option, FLT_TRUE_MIN, FLT_MAX));
}

std::optional<TensorView> RowOf(OptionalTensor state, int64_t row) {
  if (!state) return {};
  return TensorView{
      state->Narrow(0, row, 1).address, state->dtype, {state->sizes[1]}, {state->strides[1]}};
}

void PlanSample(Target& target, Tensor tokens, Tensor logprobs, const SampleCall& call,
                Philox philox) {
  SampleLaunch launch{};
  SampleTiling& tiling = launch.tiling = TileSample(call, target.GetPlatform());
  launch.dtype = call.logits.dtype;
  const auto run = [&](Stage stage, int64_t shares, std::vector<Binding> bindings) {
    if (stage != Stage::kMerge) bindings.push_back(Reads(launch.logits, call.logits));
    if (stage == Stage::kWhole || stage == Stage::kCut) {
      for (uint32_t column = 0; column < kColumns; ++column) {
        const auto role = column == kOffset ? Updates : Reads;
        bindings.push_back(role(launch.columns[column], call.columns[column]));
      }
      bindings.push_back(Takes(tiling.seed, philox.seed));
      bindings.push_back(Takes(tiling.counter, philox.counter));
    }
    if (stage == Stage::kWhole || stage == Stage::kMerge) {
      bindings.push_back(Writes(launch.tokens, tokens));
      bindings.push_back(Writes(launch.logprobs, logprobs));
    }
    tiling.stage = stage;
    launch.cores = target.CoresFor(shares);
    target.Launch("sample", launch, std::move(bindings));
  };
  if (tiling.slices == 1) return run(Stage::kWhole, tiling.rows, {});
  const TensorView workspace =
      target.Workspace(DType::kInt32, {tiling.rows, kRowStateWords + tiling.slices * kWinnerWords});
  run(Stage::kCut, tiling.rows, {Scratch(launch.workspace, workspace)});
  run(Stage::kSlices, tiling.rows * tiling.slices, {Updates(launch.workspace, workspace)});
  run(Stage::kMerge, tiling.rows, {Reads(launch.workspace, workspace)});
}

// A column overrides its number, and `row_states`, which is seeds over offsets, overrides `philox`.
void Sample(Target& target, Tensor tokens, Tensor logprobs, Tensor logits,
            OptionalTensor temperatures, OptionalTensor top_ks, OptionalTensor top_ps,
            OptionalTensor min_ps, double temperature, int64_t top_k, double top_p, double min_p,
            int64_t resident_threads, bool with_logprobs, OptionalTensor row_states,
            Philox philox) {
  const SampleCall call{
      logits,
      {temperatures, top_ks, top_ps, min_ps, RowOf(row_states, 0), RowOf(row_states, 1)},
      {Narrowed(temperature), Narrowed(top_p), Narrowed(min_p), top_k},
      resident_threads,
      with_logprobs};
  if (target.IsCpu()) {
    return cpu::Sample(tokens, logprobs, call, philox.seed, philox.counter, target.Threads());
  }
  PlanSample(target, tokens, logprobs, call, philox);
}
ASCEND_OPERATOR(sample, Sample);

}  // namespace
}  // namespace ascend_kernels::ops
