// The sampler's passes over a row of logits.
#include "csrc/cpu/sample_kernels.h"
#include "csrc/cpu/simd/philox.h"
#include "csrc/cpu/simd/table.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels::cpu {
namespace {

ASCEND_INLINE Floats Larger(Floats a, Floats b) { return a < b ? b : a; }

ASCEND_INLINE float Largest(Floats x) {
  float largest = x[0];
  for (int lane = 1; lane < kLanes; ++lane) largest = largest < x[lane] ? x[lane] : largest;
  return largest;
}

// A bit for each lane of a comparison's result.
ASCEND_INLINE uint32_t BitsOf(Ints mask) {
#if defined(__AVX512DQ__)
  return _mm512_movepi32_mask(Register(mask));
#elif defined(__SSE2__)
  return static_cast<uint32_t>(ASCEND_X86(movemask_ps)(Floats(mask)));
#else
  const Ints bits = mask & Ints{1, 2, 4, 8};
  return static_cast<uint32_t>(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

// The pack from element `first`, with -inf beyond the end.
template <typename T>
ASCEND_INLINE Pack PackAt(Logits x, int32_t first) {
  const char* address = x.data + int64_t{first} * T::kBytes;
  if (__builtin_expect(first + kPackElements <= x.count, 1)) return T::Load(address);
  char tail[kPackElements * T::kBytes];
  T::Store(tail, {Splat(-kInfinity), Splat(-kInfinity)});
  __builtin_memcpy(tail, address, static_cast<uint32_t>(x.count - first) * T::kBytes);
  return T::Load(tail);
}

template <typename T>
float Scan(Logits x, float* groups) {
  Floats* maxima = reinterpret_cast<Floats*>(groups);
  for (int i = 0; i < kSampleCapacity / kLanes; ++i) maxima[i] = Splat(-kInfinity);
  Ints unordered{};
  for (int32_t first = 0; first < x.count; first += kPackElements) {
    const auto [a, b] = PackAt<T>(x, first);
    Floats* pair = maxima + static_cast<uint32_t>(first) % kSampleCapacity / kLanes;
    pair[0] = Larger(pair[0], a);
    pair[1] = Larger(pair[1], b);
    unordered |= (a != a) | (b != b);
  }
  Floats largest = maxima[0];
  for (int i = 1; i < kSampleCapacity / kLanes; ++i) largest = Larger(largest, maxima[i]);
  return BitsOf(unordered) != 0 ? __builtin_nanf("") : Largest(largest);
}

template <typename T, typename Term>
ASCEND_INLINE float Sum(Logits x, float from, Term term) {
  using Doubles = double __attribute__((vector_size(2 * kVectorBytes)));
  constexpr int32_t kRun = 8 * kPackElements;  // What float32 may sum before doubles take over.
  Doubles totals{};
  for (int32_t start = 0; start < x.count; start += kRun) {
    Floats sums{};
    for (int32_t first = start; first < start + kRun && first < x.count; first += kPackElements) {
      const auto [a, b] = PackAt<T>(x, first);
      sums += (a >= from ? term(a) : Floats{}) + (b >= from ? term(b) : Floats{});
    }
    totals += __builtin_convertvector(sums, Doubles);
  }
  double total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += totals[lane];
  return static_cast<float>(total);
}

ASCEND_INLINE Floats Scaled(const Weighting& scale, Floats logits) {
  return MulAdd(logits, Splat(scale.zoom), Splat(-scale.largest * scale.zoom)) * scale.inverse;
}

template <typename T>
float Total(Logits x, float from, const Weighting* weighting) {
  if (weighting == nullptr) return Sum<T>(x, from, [](Floats) { return Splat(1); });
  // Smaller weights count for nothing, and subnormal ones are slow.
  return Sum<T>(x, from, [scale = *weighting](Floats logits) {
    return Exp(AtLeast(Scaled(scale, logits), -80.0f));
  });
}

template <typename T>
void Tighten(Logits x, float& low, float& high) {
  const Floats none = Splat(-kInfinity), from = Splat(low), to = Splat(high);
  Floats negated_least = none, largest = none;
  for (int32_t first = 0; first < x.count; first += kPackElements) {
    const auto [a, b] = PackAt<T>(x, first);
    negated_least = Larger(negated_least, Larger(a >= from ? -a : none, b >= from ? -b : none));
    largest = Larger(largest, Larger(a <= to ? a : none, b <= to ? b : none));
  }
  low = -Largest(negated_least);
  high = Largest(largest);
}

template <typename T>
int32_t Pick(Logits x, int32_t begin, float low, float high, int32_t most, TokenList& list) {
  int32_t count = 0;
  for (int32_t first = begin; first < x.count; first += kPackElements) {
    const auto [a, b] = PackAt<T>(x, first);
    uint32_t bits = BitsOf((a >= low) & (a <= high)) | BitsOf((b >= low) & (b <= high)) << kLanes;
    if (bits == 0) continue;
    float logits[kPackElements];
    Float32::Store(reinterpret_cast<char*>(logits), {a, b});
    for (; bits != 0; bits &= bits - 1, ++count) {
      const int lane = __builtin_ctz(bits);
      if (count == most) return list.count = count, first + lane;
      list.logits[count] = logits[lane];
      list.indices[count] = first + lane;
    }
  }
  list.count = count;
  return x.count;
}

void Score(const TokenList& list, int32_t begin, int32_t end, const Weighting& weighting,
           const NoiseSource& source, float* scores) {
  const Philox philox(source.seed, source.counter);
  const Logits logits{reinterpret_cast<const char*>(list.logits), end};
  const Logits indices{reinterpret_cast<const char*>(list.indices), end};
  const auto score = [&](Floats logit, Words word) {
    const Floats noise = ExponentialOf<Float32>(word, -1.0f);
    return Scaled(weighting, logit) - Log<true>(noise);
  };
  for (int32_t first = begin - begin % kPackElements; first < end; first += kPackElements) {
    const Pack logit = PackAt<Float32>(logits, first), index = PackAt<Float32>(indices, first);
    Words a[4], b[4];
    philox.Generate(Words(index.first) + static_cast<uint32_t>(source.shift), a);
    philox.Generate(Words(index.second) + static_cast<uint32_t>(source.shift), b);
    Float32::Store(reinterpret_cast<char*>(scores + first),
                   {score(logit.first, a[source.word]), score(logit.second, b[source.word])});
  }
}

template <typename Type>
constexpr SampleKernels MakeKernels() {
  using T = typename Type::Ordered;
  return {Scan<T>, Total<T>, Tighten<T>, Pick<T>, Score};
}

}  // namespace

ASCEND_CPU_TABLE(MakeKernels, SampleKernels)

}  // namespace ascend_kernels::cpu
