#include "op_kernel/cross_entropy/cross_entropy.h"

#include "csrc/ops/rows.h"

namespace ascend_kernels::ops {
namespace {

constexpr uint32_t kAll = kWithEntropy | kWithMean | kRanks;
// The kernels' tanh is good to a fixed share of the cap, so a far larger one would blur the logits.
constexpr double kLargestCap = 256;

// The arguments that all these operators end with. A softcap of 0 stands for none.
#define ASCEND_SCORING_PARAMETERS                                                              \
  int64_t ignore_index, double scale, double softcap, double temperature, int64_t first_token, \
      int64_t vocabulary
#define ASCEND_SCORING {ignore_index, scale, softcap, temperature, first_token, vocabulary}

struct Scoring {
  int64_t ignore_index;
  double scale, softcap, temperature;
  int64_t first_token, vocabulary;

  rows::Call CallFor(Tensor tokens, double slope, double mean_weight) const {
    rows::Call call;
    call.index = tokens;
    call.index_name = "cross_entropy, token_logprobs: a token";
    call.ignored_index = ignore_index;
    call.first_index = first_token, call.index_limit = vocabulary;
    const double factor = softcap > 0 ? 2 * scale / softcap : scale / temperature;
    call.options = {static_cast<float>(factor), static_cast<float>(-2 * softcap / temperature),
                    static_cast<float>(slope), static_cast<float>(mean_weight)};
    return call;
  }
};

template <template <uint32_t> class Program, uint32_t kBits>
void Run(Target& target, const char* kernel, const Scoring& scoring, const rows::Call& call) {
  if (scoring.softcap > kLargestCap) throw UnsupportedError("the kernels take a softcap up to 256");
  if (scoring.softcap > 0) return RunRows<Program<kBits | kCapped>>(target, kernel, call);
  RunRows<Program<kBits>>(target, kernel, call);
}

template <uint32_t kBits>
void Forward(Target& target, const decltype(rows::Call::values)& outputs, Tensor logits,
             Tensor tokens, const Scoring& scoring) {
  const int sign = (scoring.scale > 0) - (scoring.scale < 0);
  rows::Call call = scoring.CallFor(tokens, sign, 1.0 / logits.sizes.back());
  call.elements = {logits};
  call.values = outputs;
  if (sign < 0) return Run<TokenScores, kAll>(target, "token_scores", scoring, call);
  Run<TokenScores, kBits>(target, "token_scores", scoring, call);
}

void Plain(Target& target, Tensor logprobs, Tensor peak, Tensor total, Tensor logits, Tensor tokens,
           ASCEND_SCORING_PARAMETERS) {
  Forward<0>(target, {logprobs, peak, total}, logits, tokens, ASCEND_SCORING);
}
ASCEND_OPERATOR(_token_scores, Plain);

void WithEntropy(Target& target, Tensor logprobs, Tensor peak, Tensor total, Tensor entropy,
                 Tensor logits, Tensor tokens, ASCEND_SCORING_PARAMETERS) {
  Forward<kWithEntropy>(target, {logprobs, peak, total, entropy}, logits, tokens, ASCEND_SCORING);
}
ASCEND_OPERATOR(_token_scores_with_entropy, WithEntropy);

void WithMean(Target& target, Tensor logprobs, Tensor peak, Tensor total, Tensor mean,
              Tensor logits, Tensor tokens, ASCEND_SCORING_PARAMETERS) {
  Forward<kWithMean>(target, {logprobs, peak, total, std::nullopt, mean}, logits, tokens,
                     ASCEND_SCORING);
}
ASCEND_OPERATOR(_token_scores_with_mean, WithMean);

void InFull(Target& target, Tensor logprobs, Tensor peak, Tensor total, Tensor entropy, Tensor mean,
            Tensor squares, Tensor is_first_largest, Tensor logits, Tensor tokens,
            ASCEND_SCORING_PARAMETERS) {
  Forward<kAll>(target, {logprobs, peak, total, entropy, mean, squares, is_first_largest}, logits,
                tokens, ASCEND_SCORING);
}
ASCEND_OPERATOR(_token_scores_in_full, InFull);

void Gradient(Target& target, Tensor dlogits, Tensor logits, Tensor tokens, Tensor peak,
              Tensor total, OptionalTensor entropy, OptionalTensor grad,
              OptionalTensor entropy_grad, OptionalTensor mean_grad, ASCEND_SCORING_PARAMETERS) {
  const Scoring scoring ASCEND_SCORING;
  rows::Call call = scoring.CallFor(tokens, scale / temperature, scale / temperature / vocabulary);
  call.elements = {logits, dlogits};
  if (!entropy_grad && !mean_grad) {
    call.values = {peak, total, grad};
    return Run<TokenScoresGrad, 0>(target, "token_scores_grad", scoring, call);
  }
  call.values = {peak, total, grad, entropy, entropy_grad, mean_grad};
  Run<TokenScoresGrad, kWithEntropy>(target, "token_scores_grad", scoring, call);
}
ASCEND_OPERATOR(_token_scores_grad, Gradient);

// Each element of the gradient needs only its own logit, which is read before it is overwritten.
void GradientInPlace(Target& target, Tensor logits, Tensor tokens, Tensor peak, Tensor total,
                     OptionalTensor entropy, OptionalTensor grad, OptionalTensor entropy_grad,
                     OptionalTensor mean_grad, ASCEND_SCORING_PARAMETERS) {
  Gradient(target, logits, logits, tokens, peak, total, entropy, grad, entropy_grad, mean_grad,
           ignore_index, scale, softcap, temperature, first_token, vocabulary);
}
ASCEND_OPERATOR(_token_scores_grad_, GradientInPlace);

}  // namespace
}  // namespace ascend_kernels::ops
