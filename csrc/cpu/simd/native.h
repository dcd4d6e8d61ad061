// The vector types of the instruction set being compiled for, and the few operations that the
// compiler's vector operators do not give.
//
// All of simd/ has internal linkage and calls no inline function of the standard library, for the
// reason in ../kernel.h.
#pragma once

#include <cstdint>

#if defined(__SSE2__)
// GCC 12 warns about the deliberately undefined operands in its own AVX-512 header.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define ASCEND_INLINE inline __attribute__((always_inline))
#define ASCEND_UNROLL _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
#define ASCEND_X86(name) _mm512_##name
#define ASCEND_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define ASCEND_X86(name) _mm256_##name
#define ASCEND_VECTOR_BYTES 32
#elif defined(__SSE2__)
#define ASCEND_X86(name) _mm_##name
#define ASCEND_VECTOR_BYTES 16
#else
#define ASCEND_VECTOR_BYTES 16
#endif

namespace ascend_kernels::cpu {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "16-bit pairs are unpacked by shifts");

constexpr int kVectorBytes = ASCEND_VECTOR_BYTES;
constexpr int kLanes = kVectorBytes / 4;

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Ints = int32_t __attribute__((vector_size(kVectorBytes)));
using Words = uint32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = uint16_t __attribute__((vector_size(kVectorBytes / 2)));  // One for each lane.
// Integers as x86's intrinsics take them.
using Register = long long __attribute__((vector_size(kVectorBytes)));
using HalfRegister = long long __attribute__((vector_size(kVectorBytes / 2)));

template <typename Vector>
ASCEND_INLINE Vector Read(const char* address) {
  Vector value;
  __builtin_memcpy(&value, address, sizeof(value));
  return value;
}

template <typename Vector>
ASCEND_INLINE void Write(char* address, Vector value) {
  __builtin_memcpy(address, &value, sizeof(value));
}

// Writes whole lines without reading them first. Arm cores notice such writes by themselves.
#if defined(__SSE2__)
constexpr bool kCanStream = true;
ASCEND_INLINE void Stream(float* aligned, Floats x) { ASCEND_X86(stream_ps)(aligned, x); }
#else
constexpr bool kCanStream = false;
ASCEND_INLINE void Stream(float* aligned, Floats x) { *reinterpret_cast<Floats*>(aligned) = x; }
#endif

ASCEND_INLINE Floats Splat(float value) { return value - Floats{}; }
ASCEND_INLINE Floats Abs(Floats x) { return Floats(Words(x) & 0x7fffffffu); }

// The build forbids the compiler to fuse on its own, so that every loop rounds alike.
ASCEND_INLINE Floats MulAdd(Floats a, Floats b, Floats c) {
#if defined(__AVX2__)
  return ASCEND_X86(fmadd_ps)(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

ASCEND_INLINE Floats Sqrt(Floats x) {
#if defined(__SSE2__)
  return ASCEND_X86(sqrt_ps)(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
#endif
}

// This and AtLeast pass on a NaN.
ASCEND_INLINE Floats AtMost(Floats x, float bound) {
#if defined(__SSE2__)
  return ASCEND_X86(min_ps)(Splat(bound), x);
#elif defined(__aarch64__)
  return vminq_f32(Splat(bound), x);
#else
  return x > bound ? Splat(bound) : x;
#endif
}

ASCEND_INLINE Floats AtLeast(Floats x, float bound) {
#if defined(__SSE2__)
  return ASCEND_X86(max_ps)(Splat(bound), x);
#elif defined(__aarch64__)
  return vmaxq_f32(Splat(bound), x);
#else
  return x < bound ? Splat(bound) : x;
#endif
}

// GCC makes poor code of the generic forms of this and HighHalves on wide vectors.
ASCEND_INLINE Words Extend(Shorts x) {
#if defined(__AVX2__)
  return Words(ASCEND_X86(cvtepu16_epi32)(HalfRegister(x)));
#else
  return __builtin_convertvector(x, Words);
#endif
}

ASCEND_INLINE Shorts HighHalves(Words x) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const Register low = Register(x >> 16);
  return Shorts(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
#else
  return __builtin_convertvector(x >> 16, Shorts);
#endif
}

// Two vectors: the unit in which elements are loaded and stored.
struct Pack {
  Floats first, second;
};

// Separates the even lanes of a pack from the odd ones, in an order that Zip undoes.
ASCEND_INLINE Pack Unzip(Pack x) {
#if defined(__SSE2__)
  return {ASCEND_X86(shuffle_ps)(x.first, x.second, 0x88),
          ASCEND_X86(shuffle_ps)(x.first, x.second, 0xdd)};
#elif defined(__aarch64__)
  return {vuzp1q_f32(x.first, x.second), vuzp2q_f32(x.first, x.second)};
#else
  return {{x.first[0], x.first[2], x.second[0], x.second[2]},
          {x.first[1], x.first[3], x.second[1], x.second[3]}};
#endif
}

ASCEND_INLINE Pack Zip(Pack x) {
#if defined(__SSE2__)
  return {ASCEND_X86(unpacklo_ps)(x.first, x.second), ASCEND_X86(unpackhi_ps)(x.first, x.second)};
#elif defined(__aarch64__)
  return {vzip1q_f32(x.first, x.second), vzip2q_f32(x.first, x.second)};
#else
  return {{x.first[0], x.second[0], x.first[1], x.second[1]},
          {x.first[2], x.second[2], x.first[3], x.second[3]}};
#endif
}

// From the order in which Unzip leaves a vector's lanes to that of memory.
ASCEND_INLINE Floats FromUnzippedOrder(Floats x) {
#if defined(__AVX512F__)
  return Floats(_mm512_permutexvar_epi64(Register{0, 2, 4, 6, 1, 3, 5, 7}, Register(x)));
#elif defined(__AVX2__)
  return Floats(_mm256_permute4x64_epi64(Register(x), 0xd8));
#else
  return x;
#endif
}

ASCEND_INLINE Floats ToUnzippedOrder(Floats x) {
#if defined(__AVX512F__)
  return Floats(_mm512_permutexvar_epi64(Register{0, 4, 1, 5, 2, 6, 3, 7}, Register(x)));
#else
  return FromUnzippedOrder(x);  // On narrower vectors it is its own inverse.
#endif
}

struct Product {
  Words low, high;
};

ASCEND_INLINE Product MultiplyWide(Words x, uint32_t factor) {
#if defined(__aarch64__)
  const Pack whole = {Floats(vmull_n_u32(vget_low_u32(x), factor)),
                      Floats(vmull_high_n_u32(x, factor))};
#elif defined(__SSE2__)
  const Pack spread = Zip({Floats(x), Floats(x)});
  const Register factors = Register(Words{} + factor);
  const Pack whole = {Floats(ASCEND_X86(mul_epu32)(Register(spread.first), factors)),
                      Floats(ASCEND_X86(mul_epu32)(Register(spread.second), factors))};
#else
  using Longs = uint64_t __attribute__((vector_size(kVectorBytes)));
  const Pack whole = {Floats(Longs{x[0], x[1]} * factor), Floats(Longs{x[2], x[3]} * factor)};
#endif
  const Pack halves = Unzip(whole);
  return {Words(halves.first), Words(halves.second)};
}

}  // namespace
}  // namespace ascend_kernels::cpu
