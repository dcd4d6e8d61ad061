#include "csrc/ops/rows.h"

#include <utility>

#include "csrc/ops/sum_parts.h"
#include "op_host/rows.h"

namespace ascend_kernels::ops {
namespace {

using namespace rows;

constexpr int64_t kMostShares = 1024;  // What one launch can add up.

struct SharedSum {
  TensorView output, shares;
};

// The output as a vector, and room for each job's share of it.
SharedSum ShareSum(Target& target, TensorView output, int64_t shares) {
  output.sizes = {output.Elements()}, output.strides = {1};
  return {output, PartsOf(target, output, shares, output.Elements())};
}

// Adds up the shares in groups, until one launch can take what is left.
void Shorten(Target& target, SharedSum& sum) {
  const int64_t shares = sum.shares.sizes[0], length = sum.output.Elements();
  if (shares <= kMostShares) return;
  if (shares > kMostShares * kMostShares / 2) throw UnsupportedError("a sum has too many samples");
  const int64_t groups = shares / kMostShares, rest = shares % kMostShares;
  const TensorView fewer = PartsOf(target, sum.output, groups + (rest > 0), length);
  const TensorView totals{fewer.address, DType::kFloat32, {groups * length}, {1}};
  PlanSumParts(
      target, totals,
      {sum.shares.address, DType::kFloat32, {kMostShares, groups * length}, {groups * length, 1}});
  if (rest > 0) {
    const TensorView last{fewer.Narrow(0, groups, 1).address, DType::kFloat32, {length}, {1}};
    PlanSumParts(target, last, sum.shares.Narrow(0, shares - rest, rest));
  }
  sum.shares = fewer;
}

// Two sums that lie alike take one launch.
void FinishSums(Target& target, std::vector<SharedSum> sums) {
  for (SharedSum& sum : sums) Shorten(target, sum);
  for (size_t i = 0; i < sums.size(); ++i) {
    const SharedSum& sum = sums[i];
    if (i + 1 < sums.size() && sums[i + 1].output.dtype == sum.output.dtype &&
        sums[i + 1].shares.sizes == sum.shares.sizes) {
      ++i;
      PlanSumParts(target, sum.output, sum.shares, sums[i].output, sums[i].shares);
    } else {
      PlanSumParts(target, sum.output, sum.shares);
    }
  }
}

void PlanLaunch(Target& target, const char* kernel, uint32_t variant, const Problem& problem,
                const Tiling& t, OptionalTensor part_results) {
  const rows::Declaration& program = problem.program;
  const Call& call = problem.call;
  const uint32_t functions = FunctionsOf(t);
  KernelArguments a{{}, {}, {}, nullptr, nullptr, problem.dtype, variant, t.cores, t};
  std::vector<Binding> bindings{
      Reads(a.index, call.index.Copy()),
      (t.launch == Launch::kFirst ? Writes : Reads)(a.part_results, part_results)};
  for (uint32_t k = 0; k < program.element_count; ++k) {
    const Flow flow = program.elements[k].flow;
    const bool writes = (functions & (flow == Flow::kOutput ? kMap : kStages)) != 0;
    if (flow == Flow::kOutput && !writes) continue;
    const auto binds = flow != Flow::kInput && writes ? Writes : Reads;
    bindings.push_back(binds(a.elements[k], call.elements[k].Copy()));
  }
  std::vector<SharedSum> sums;
  for (uint32_t k = 0; k < program.column_count; ++k) {
    if (!t.columns[k].has_tensor) continue;
    TensorView tensor = *call.columns[k];
    if (const int64_t shares = SharesOfSum(problem, t, k); shares > 1) {
      tensor = sums.emplace_back(ShareSum(target, tensor, shares)).shares;
    }
    const auto binds = program.columns[k].flow == Flow::kInput ? Reads : Writes;
    bindings.push_back(binds(a.columns[k], tensor));
  }
  for (uint32_t k = 0; k < kMaxValueTensors; ++k) {
    if (program.values[k].flow == Flow::kInput) {
      bindings.push_back(Reads(a.values[k], call.values[k].Copy()));
    } else if (t.launch != Launch::kFirst) {
      bindings.push_back(Writes(a.values[k], call.values[k].Copy()));
    }
  }
  target.Launch(kernel, a, std::move(bindings));
  FinishSums(target, std::move(sums));
}

}  // namespace

void PlanRows(Target& target, const char* kernel, uint32_t variant, const Problem& problem) {
  const std::vector<Tiling> tilings = Tile(problem, target.GetPlatform());
  std::optional<TensorView> part_results;
  if (tilings.size() > 1) {
    part_results = target.Workspace(
        DType::kFloat32, {problem.program.accumulator_count, problem.rows, tilings[0].results});
  }
  for (const Tiling& t : tilings) PlanLaunch(target, kernel, variant, problem, t, part_results);
}

}  // namespace ascend_kernels::ops
