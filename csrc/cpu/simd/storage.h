// Element types: how a Pack is widened from memory, and narrowed back to nearest even.
#pragma once

#include "csrc/cpu/simd/native.h"
#include "op_kernel/common/dtype.h"

namespace ascend_kernels::cpu {
namespace {

constexpr int kPackElements = 2 * kLanes;

// For a type whose packs hold their elements in memory order.
template <typename Type, typename Stored>
struct InOrder {
  static constexpr int kBytes = sizeof(Stored) / kLanes;
  using Ordered = Type;

  static ASCEND_INLINE Pack Load(const char* address) {
    return {Type::Widen(Read<Stored>(address)),
            Type::Widen(Read<Stored>(address + sizeof(Stored)))};
  }
  static ASCEND_INLINE void Store(char* address, Pack x) {
    Write(address, Type::Narrow(x.first));
    Write(address + sizeof(Stored), Type::Narrow(x.second));
  }
  static ASCEND_INLINE Pack LoadEvenOdd(const char* address) { return Unzip(Type::Load(address)); }
  static ASCEND_INLINE void StoreEvenOdd(char* address, Pack x) { Type::Store(address, Zip(x)); }

  // For an operand with one element for each pair: its lanes line up with those of LoadEvenOdd.
  static ASCEND_INLINE Pack LoadBesidePairs(const char* address) {
    const Pack x = Load(address);
    return {ToUnzippedOrder(x.first), ToUnzippedOrder(x.second)};
  }
  static ASCEND_INLINE void StoreBesidePairs(char* address, Pack x) {
    Store(address, {FromUnzippedOrder(x.first), FromUnzippedOrder(x.second)});
  }
};

struct Float32 : InOrder<Float32, Floats> {
  static constexpr DType kType = DType::kFloat32;
  static constexpr float kSmallest = 0x1p-149f;
  static ASCEND_INLINE Floats Widen(Floats x) { return x; }
  static ASCEND_INLINE Floats Narrow(Floats x) { return x; }
};

struct Float16 : InOrder<Float16, Shorts> {
  static constexpr DType kType = DType::kFloat16;
  static constexpr float kSmallest = 0x1p-24f;

#if defined(__AVX2__)
  static ASCEND_INLINE Floats Widen(Shorts x) { return ASCEND_X86(cvtph_ps)(HalfRegister(x)); }
  static ASCEND_INLINE Shorts Narrow(Floats x) {
    return Shorts(ASCEND_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  static ASCEND_INLINE Floats Widen(Shorts x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
  static ASCEND_INLINE Shorts Narrow(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
#else
  static ASCEND_INLINE Floats Widen(Shorts x) {
    const Words bits = Extend(x);
    const Words magnitude = bits & 0x7fffu;
    const Words finite = Words(Floats(magnitude << 13) * 0x1p112f);
    const Words special = Words(Ints(magnitude) >= 0x7c00) & 0x7f800000u;
    return Floats(finite | special | (bits ^ magnitude) << 16);
  }
  static ASCEND_INLINE Shorts Narrow(Floats x) {
    const Floats magnitude = AtMost(Abs(x), 0x1p16f);
    // Adding a number 2^13 times as large leaves the rounded significand in the low bits.
    const Words binade = Words(AtLeast(magnitude, 0x1p-14f)) & 0x7f800000u;
    const Floats large = Floats(binade) * 0x1p13f;
    const Words bits = Words(magnitude + large) - Words(large) + (binade >> 13) - (113u << 10);
    return HighHalves((x == x ? bits : Words{} + 0x7e00u) << 16 | (Words(x) & 0x80000000u));
  }
#endif
};

// Leaves the rounded value in the high half of each lane.
ASCEND_INLINE Words RoundToBFloat16(Floats x) { return Words(x) + 0x7fffu + (Words(x) >> 16 & 1u); }

// For kernels that mix bfloat16 with float32.
struct OrderedBFloat16 : InOrder<OrderedBFloat16, Shorts> {
  static constexpr float kSmallest = 0x1p-133f;

  static ASCEND_INLINE Floats Widen(Shorts x) { return Floats(Extend(x) << 16); }
  static ASCEND_INLINE Shorts Narrow(Floats x) {
    // Rounding could carry a NaN's payload into its sign.
    return HighHalves(RoundToBFloat16(x) | Words(x != x));
  }
};

// For kernels whose operands are all bfloat16. A pack holds the even elements and then the odd
// ones, which needs no shuffle, and no NaN has a payload in the bits that are rounded away.
struct BFloat16 {
  static constexpr DType kType = DType::kBFloat16;
  static constexpr int kBytes = 2;
  using Ordered = OrderedBFloat16;

  static ASCEND_INLINE Pack Load(const char* address) {
    const Words pairs = Read<Words>(address);
    return {Floats(pairs << 16), Floats(pairs & 0xffff0000u)};
  }
  static ASCEND_INLINE void Store(char* address, Pack x) {
    Write(address, RoundToBFloat16(x.first) >> 16 | (RoundToBFloat16(x.second) & 0xffff0000u));
  }
  static ASCEND_INLINE Pack LoadEvenOdd(const char* address) { return Load(address); }
  static ASCEND_INLINE void StoreEvenOdd(char* address, Pack x) { Store(address, x); }
  static ASCEND_INLINE Pack LoadBesidePairs(const char* address) { return Ordered::Load(address); }
  static ASCEND_INLINE void StoreBesidePairs(char* address, Pack x) {
    Write(address, HighHalves(RoundToBFloat16(x.first)));
    Write(address + sizeof(Shorts), HighHalves(RoundToBFloat16(x.second)));
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
