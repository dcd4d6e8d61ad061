#include "csrc/simulator/instructions/lanes.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "csrc/simulator/core/core.h"
#include "csrc/simulator/core/vectorised.h"
#include "csrc/simulator/instructions/elementary.h"
#include "csrc/simulator/instructions/float16.h"

namespace ascend_kernels::sim {
namespace {

// A NaN in either operand propagates, and +0 is above -0.
float Maximum(float a, float b) {
  const float tie = BitCast<float>(BitCast<uint32_t>(a) & BitCast<uint32_t>(b));
  const float larger = a > b ? a : b;
  return a != a ? a : a == b ? tie : larger;
}

// The hardware's estimates are good to 8 or 9 bits. Which bits they have is not documented.
float Coarsen(float value) {
  return value != value ? value : BitCast<float>((BitCast<uint32_t>(value) + 0x4000) & ~0x7FFFu);
}

template <typename T>
void CompareLanes(Comparison comparison, uint8_t* dst, const Sources& src, int lanes) {
  uint8_t flags[kPieceLanes];
  const uint8_t *a = src[0], *b = src[1];
  if (comparison == Comparison::kGt || comparison == Comparison::kGe) std::swap(a, b);
  const auto map = [&](auto function) { Map<uint8_t, T>(flags, lanes, function, a, b); };
  if (comparison == Comparison::kLt || comparison == Comparison::kGt) {
    map([](T x, T y) { return x < y; });
  } else if (comparison == Comparison::kEq) {
    map([](T x, T y) { return x == y; });
  } else if (comparison == Comparison::kNe && Running().arch() == Arch::k950) {
    map([](T x, T y) { return x != y; });
  } else if (comparison == Comparison::kNe) {
    map([](T x, T y) { return (x < y) | (x > y); });  // False for a NaN, as on the 910B.
  } else {
    map([](T x, T y) { return x <= y; });
  }
  PackBits(dst, flags, lanes);
}

ASCEND_SIM_VECTORISED void ComputeFloats(Op op, uint8_t mode, uint8_t* dst, const Sources& src,
                                         int lanes) {
  const auto unary = [&](auto function) { Map<float>(dst, lanes, function, src[0]); };
  const auto binary = [&](auto function) { Map<float>(dst, lanes, function, src[0], src[1]); };
  switch (op) {
    case Op::kAdd:
      return binary([](float a, float b) { return a + b; });
    case Op::kSub:
      return binary([](float a, float b) { return a - b; });
    case Op::kMul:
      return binary([](float a, float b) { return a * b; });
    case Op::kDiv:
      return binary([](float a, float b) { return a / b; });
    case Op::kMax:
      return binary([](float a, float b) { return Maximum(a, b); });
    case Op::kMin:
      return binary([](float a, float b) { return -Maximum(-a, -b); });
    case Op::kAbs:
      return unary([](float a) { return std::fabs(a); });
    case Op::kNeg:
      return unary([](float a) { return -a; });
    case Op::kRelu:
      return unary([](float a) { return a <= 0 ? 0.0f : a; });
    case Op::kLeakyRelu:
      return binary([](float a, float slope) { return a < 0 ? a * slope : a; });
    case Op::kErf:
      return unary([](float a) { return std::erf(double{a}); });
    case Op::kExp:
      return unary([](float a) { return Exponential(a); });
    case Op::kLn:
      return unary([](float a) { return Logarithm(a); });
    case Op::kSqrt:
      return unary([](float a) { return std::sqrt(a); });
    case Op::kCompare:
      return CompareLanes<float>(static_cast<Comparison>(mode), dst, src, lanes);
    case Op::kRsqrt:
      unary([](float a) { return 1 / std::sqrt(double{a}); });
      break;
    case Op::kReciprocal:
      unary([](float a) { return 1 / a; });
      break;
    default:
      std::abort();  // The headers let no other through.
  }
  if (mode == kEstimate) Map<float>(dst, lanes, [](float a) { return Coarsen(a); }, dst);
}

template <typename T>
void Shift(Op op, bool round, uint8_t* dst, const Sources& src, int lanes) {
  constexpr int kBits = 8 * sizeof(T);
  const int by = *reinterpret_cast<const T*>(src[1]);
  const auto unary = [&](auto function) { Map<T>(dst, lanes, function, src[0]); };
  if (op == Op::kShiftLeft) {
    // A signed shift keeps the sign bit.
    const uint32_t kept = std::is_signed_v<T> ? uint32_t{1} << (kBits - 1) : 0;
    const uint32_t shifted = by < kBits ? ~kept : 0;
    const int steps = by % kBits;
    unary([=](T a) { return (static_cast<uint32_t>(a) << steps & shifted) | (a & kept); });
  } else if (round && std::is_signed_v<T> && by > 0) {
    unary([=](T a) { return (int64_t{a} + (int64_t{1} << (by - 1))) >> by; });
  } else if (by < kBits || std::is_signed_v<T>) {
    unary([steps = std::min(by, kBits - 1)](T a) { return a >> steps; });
  } else {
    std::memset(dst, 0, lanes * sizeof(T));
  }
}

// Integers wrap, so sums and products are formed without a sign.
template <typename T>
void ComputeIntegers(Op op, uint8_t mode, uint8_t* dst, const Sources& src, int lanes) {
  using Unsigned = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  const auto binary = [&](auto function) { Map<T>(dst, lanes, function, src[0], src[1]); };
  const auto wrapping = [&](auto function) { Map<Unsigned>(dst, lanes, function, src[0], src[1]); };
  switch (op) {
    case Op::kAdd:
      return wrapping([](uint32_t a, uint32_t b) { return a + b; });
    case Op::kSub:
      return wrapping([](uint32_t a, uint32_t b) { return a - b; });
    case Op::kMul:
      return wrapping([](uint32_t a, uint32_t b) { return a * b; });
    case Op::kNeg:
      return wrapping([](uint32_t a, uint32_t) { return -a; });
    case Op::kMulHigh:
      return binary([](T a, T b) { return Wide{a} * b >> 32; });
    case Op::kMax:
      return binary([](T a, T b) { return a > b ? a : b; });
    case Op::kMin:
      return binary([](T a, T b) { return a < b ? a : b; });
    case Op::kRelu:
      return binary([](T a, T) { return a > 0 ? a : 0; });
    case Op::kAbs:
      return binary([](T a, T) { return a > 0 ? a : -int64_t{a}; });
    case Op::kShiftLeft:
    case Op::kShiftRight:
      return Shift<T>(op, mode == kRoundShift, dst, src, lanes);
    case Op::kCompare:
      return CompareLanes<T>(static_cast<Comparison>(mode), dst, src, lanes);
    default:
      std::abort();
  }
}

// Random number generators spend their time here.
ASCEND_SIM_VECTORISED void ComputeWords(Op op, uint8_t mode, uint8_t* dst, const Sources& src,
                                        int lanes) {
  ComputeIntegers<int32_t>(op, mode, dst, src, lanes);
}

void ComputeNarrowFloats(const LaneOperation& operation, uint8_t* dst, const Sources& src,
                         int lanes) {
  alignas(64) uint8_t wide[2][kPieceLanes * sizeof(float)];
  for (int i = 0; i < 2; ++i) {
    Convert(Type::kF32, operation.src, Rounding::kNone, wide[i], src[i], lanes);
  }
  const bool compares = operation.op == Op::kCompare;
  ComputeFloats(operation.op, operation.mode, compares ? dst : wide[0], {wide[0], wide[1]}, lanes);
  if (!compares) Convert(operation.dst, Type::kF32, Rounding::kEven, dst, wide[0], lanes);
}

void ComputeArithmetic(const LaneOperation& operation, uint8_t* dst, const Sources& src,
                       int lanes) {
  const auto [op, mode, dst_type, src_type, saturates] = operation;
  switch (src_type) {
    case Type::kF32:
      return ComputeFloats(op, mode, dst, src, lanes);
    case Type::kI8:
      return ComputeIntegers<int8_t>(op, mode, dst, src, lanes);
    case Type::kI16:
      return ComputeIntegers<int16_t>(op, mode, dst, src, lanes);
    case Type::kU16:
      return ComputeIntegers<uint16_t>(op, mode, dst, src, lanes);
    case Type::kI32:
      return ComputeWords(op, mode, dst, src, lanes);
    case Type::kU32:
      return ComputeIntegers<uint32_t>(op, mode, dst, src, lanes);
    default:
      return ComputeNarrowFloats(operation, dst, src, lanes);
  }
}

template <typename T>
void Flush(T exponent, uint8_t* dst, const uint8_t* src, int lanes) {
  constexpr T kSign = T{1} << (8 * sizeof(T) - 1);
  Map<T>(dst, lanes, [=](T bits) -> T { return bits & exponent ? bits : bits & kSign; }, src);
}

void ComputeFlushed(const LaneOperation& operation, uint8_t* dst, const Sources& src, int lanes) {
  const auto flush = [&](uint8_t* to, const uint8_t* from) {
    operation.src == Type::kF32 ? Flush<uint32_t>(0x7F800000, to, from, lanes)
                                : Flush<uint16_t>(0x7C00, to, from, lanes);
  };
  Piece a, b;
  flush(a.bytes, src[0]);
  flush(b.bytes, src[1]);
  ComputeArithmetic(operation, dst, {a.bytes, b.bytes}, lanes);
  flush(dst, dst);
}

template <typename T>
void SelectLanes(uint8_t* dst, const Sources& src, int lanes) {
  uint8_t flags[kPieceLanes];
  UnpackBits(flags, src[2], lanes);
  const auto *a = reinterpret_cast<const T*>(src[0]), *b = reinterpret_cast<const T*>(src[1]);
#pragma omp simd
  for (int i = 0; i < lanes; ++i) {
    reinterpret_cast<T*>(dst)[i] = b[i] ^ ((a[i] ^ b[i]) & -T{flags[i]});
  }
}

void ComputeIeee(const LaneOperation& operation, uint8_t* dst, const Sources& src, int lanes) {
  const auto [a, b, c] = src;
  const int bytes = lanes * BytesOf(operation.src);
  Piece first;
  const auto step = [&](Op op, uint8_t* to, const uint8_t* x, const uint8_t* y) {
    ComputeArithmetic({op, 0, operation.dst, operation.src}, to, {x, y}, lanes);
  };
  switch (operation.op) {
    case Op::kCopy:
      return void(std::memmove(dst, a, bytes));
    case Op::kAnd:
      return Map<uint8_t>(dst, bytes, [](int x, int y) { return x & y; }, a, b);
    case Op::kOr:
      return Map<uint8_t>(dst, bytes, [](int x, int y) { return x | y; }, a, b);
    case Op::kXor:
      return Map<uint8_t>(dst, bytes, [](int x, int y) { return x ^ y; }, a, b);
    case Op::kNot:
      return Map<uint8_t>(dst, bytes, [](int x) { return ~x; }, a);
    case Op::kSelect:
      return BytesOf(operation.src) == 2 ? SelectLanes<uint16_t>(dst, src, lanes)
                                         : SelectLanes<uint32_t>(dst, src, lanes);
    case Op::kCast:
      return Convert(operation.dst, operation.src, static_cast<Rounding>(operation.mode), dst, a,
                     lanes);
    case Op::kScaledCast:
      Convert(Type::kF32, Type::kI32, Rounding::kEven, first.bytes, a, lanes);
      ComputeFloats(Op::kMul, 0, first.bytes, {first.bytes, b}, lanes);
      return Convert(Type::kF16, Type::kF32, Rounding::kEven, dst, first.bytes, lanes);
    case Op::kAddRelu:
    case Op::kSubRelu:
      step(operation.op == Op::kAddRelu ? Op::kAdd : Op::kSub, dst, a, b);
      return step(Op::kRelu, dst, dst, dst);
    // The hardware is not documented to fuse these, so the product is rounded.
    case Op::kAxpy:
    case Op::kMulAddDst:
      step(Op::kMul, first.bytes, a, b);
      return step(Op::kAdd, dst, first.bytes, c);
    case Op::kFusedMulAdd:
      step(Op::kMul, first.bytes, c, a);
      return step(Op::kAdd, dst, first.bytes, b);
    case Op::kDiv:
    case Op::kExp:
    case Op::kLn:
    case Op::kSqrt:
    case Op::kRsqrt:
    case Op::kReciprocal:
      if (operation.mode == kFlushSubnormals) return ComputeFlushed(operation, dst, src, lanes);
      [[fallthrough]];
    default:
      return ComputeArithmetic(operation, dst, src, lanes);
  }
}

void Saturate(uint16_t infinity, uint8_t* dst, int lanes) {
  const auto saturate = [=](uint16_t bits) {
    const int magnitude = bits & 0x7FFF;
    return magnitude < infinity ? bits : magnitude == infinity ? bits - 1 : 0;
  };
  Map<uint16_t>(dst, lanes, saturate, dst);
}

}  // namespace

void Compute(const LaneOperation& operation, uint8_t* dst, const Sources& src, int lanes) {
  ComputeIeee(operation, dst, src, lanes);
  if (operation.op == Op::kCopy || operation.op == Op::kSelect) return;
  const auto is_short = [](Type type) { return type == Type::kF16 || type == Type::kBF16; };
  if (!is_short(operation.dst) && !is_short(operation.src)) return;
  Core& core = Running();
  core.saturable[static_cast<int>(PipeOf(core.issued))] = core.hazards.now();
  if (!operation.saturates) return;
  if (operation.dst == Type::kF16) Saturate(0x7C00, dst, lanes);
  if (operation.dst == Type::kBF16) Saturate(0x7F80, dst, lanes);
}

void Splat(Type type, uint64_t value, uint8_t* dst, int lanes) {
  if (BytesOf(type) == 2) {
    std::fill_n(reinterpret_cast<uint16_t*>(dst), lanes, static_cast<uint16_t>(value));
  } else {
    std::fill_n(reinterpret_cast<uint32_t*>(dst), lanes, static_cast<uint32_t>(value));
  }
}

void PackBits(uint8_t* bits, const uint8_t* flags, int lanes) {
  for (int byte = 0; 8 * byte < lanes; ++byte) {
    uint64_t eight;
    std::memcpy(&eight, flags + 8 * byte, sizeof(eight));
    bits[byte] = (eight & 0x0101010101010101) * 0x0102040810204080 >> 56;
  }
}

void UnpackBits(uint8_t* flags, const uint8_t* bits, int lanes) {
  for (int byte = 0; 8 * byte < lanes; ++byte) {
    const uint64_t own_bits = bits[byte] * uint64_t{0x0101010101010101} & 0x8040201008040201;
    const uint64_t eight = (own_bits + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
    std::memcpy(flags + 8 * byte, &eight, sizeof(eight));
  }
}

}  // namespace ascend_kernels::sim
