// How the headers describe an instruction to the simulator library. Nothing here depends on the
// chip.
#pragma once

#include <cstdint>

#define ASCEND_SIM_API __attribute__((visibility("default")))

// A kernel is charged for each comparison that it executes. This marks the functions whose
// comparisons are the simulator's own checks, which a device does not make.
#if defined(__clang__)
#define ASCEND_SIM_UNCHARGED __attribute__((no_sanitize("coverage"), noinline))
#elif __has_attribute(no_sanitize_coverage)
#define ASCEND_SIM_UNCHARGED __attribute__((no_sanitize_coverage))
#else
#define ASCEND_SIM_UNCHARGED
#endif

namespace ascend_kernels::sim {

inline constexpr int kBlockBytes = 32;
inline constexpr int kRepeatBlocks = 8;
inline constexpr int kRepeatBytes = kBlockBytes * kRepeatBlocks;

struct Site {
  const char* file;
  int line;

  // As a default argument, this is the place of the call.
  static constexpr Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

struct Call {
  const char* name;
  Site site;
};

enum class Pipe : uint8_t { kS, kV, kMte2, kMte3 };
inline constexpr int kPipes = 4;

// The flag by which pipe `to` waits for pipe `from`.
struct Event {
  Pipe from, to;
};

// kBit is one lane of a comparison's result.
enum class Type : uint8_t {
  kBit,
  kI4,
  kI8,
  kU8,
  kI16,
  kU16,
  kF16,
  kBF16,
  kI32,
  kU32,
  kF32,
  kI64,
  kU64
};

constexpr int BitsOf(Type type) {
  if (type <= Type::kI4) return type == Type::kBit ? 1 : 4;
  return type <= Type::kU8 ? 8 : type <= Type::kBF16 ? 16 : type <= Type::kF32 ? 32 : 64;
}

constexpr int BytesOf(Type type) { return BitsOf(type) / 8; }

// A scalar form, such as Adds, is its tensor form with a scalar operand.
enum class Op : uint8_t {
  kAdd,
  kSub,
  kMul,
  kMulHigh,  // The upper word of a 32-bit product.
  kDiv,
  kMax,
  kMin,
  kAddRelu,
  kSubRelu,
  kAxpy,         // dst + a * scalar
  kMulAddDst,    // dst + a * b
  kFusedMulAdd,  // dst * a + b
  kAnd,
  kOr,
  kXor,
  kNot,
  kShiftLeft,
  kShiftRight,
  kAbs,
  kNeg,
  kRelu,
  kLeakyRelu,
  kExp,
  kLn,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kErf,
  kCopy,
  kCast,
  kScaledCast,  // int32 a times float b, to half.
  kCompare,
  kSelect,  // c ? a : b
};

// The values of RoundMode and CMPMODE.
enum class Rounding : uint8_t { kNone, kEven, kFloor, kCeil, kAway, kTruncate, kOdd };
enum class Comparison : uint8_t { kLt, kGt, kEq, kLe, kGe, kNe };

struct Operation {
  constexpr Operation(Op op, uint8_t mode = 0) : op(op), mode(mode) {}
  Op op;
  // A Rounding for kCast, a Comparison for kCompare, and otherwise one of the constants below.
  uint8_t mode;
};
inline constexpr uint8_t kFlushSubnormals = 1;  // From kDiv and from kExp to kReciprocal.
inline constexpr uint8_t kEstimate = 2;         // kRsqrt and kReciprocal.
inline constexpr uint8_t kRoundShift = 1;       // kShiftRight.
inline constexpr uint8_t kReuseBits = 1;        // kSelect: every repeat reads the first one's bits.

// A LocalTensor. Hardware ignores `bytes`, so accesses are checked against the owning buffer.
struct View {
  static constexpr int32_t kUnset = -1;
  static constexpr int32_t kNoBuffer = -2;  // Placed by address: it may reach all of UB.

  int64_t address = 0;
  uint32_t bytes = 0;
  int32_t buffer = kUnset;
};

struct Operand {
  enum class Kind : uint8_t { kAbsent, kTensor, kScalar };
  static constexpr int32_t kDense = -1;

  Kind kind = Kind::kAbsent;
  Type type = Type::kU8;
  int32_t block_stride = 1;  // Both in blocks.
  int32_t repeat_stride = kDense;
  View view;
  uint64_t scalar = 0;  // Its bit pattern.
};

// Which lanes an instruction covers.
struct Extent {
  enum class Form : uint8_t { kCount, kMaskCount, kMaskBits, kMaskRegister };

  Form form;
  int64_t count;  // Elements in the count form; otherwise repeats.
  uint64_t mask[2];
};

// The lanes that a reduction brings together.
enum class Group : uint8_t { kPair, kBlock, kRepeat };

struct Reduction {
  enum class Order : uint8_t { kValueIndex, kIndexValue, kValue, kIndex };  // As ReduceOrder.

  Op op;  // kAdd, kMax or kMin.
  Group group;
  Order order;
};

struct Merge {
  static constexpr int kLists = 4;

  Type type;
  View dst, src[kLists];
  int64_t lengths[kLists];  // In pairs.
  int lists;
  int64_t repeats;
  bool stops_early;  // As soon as one list runs out.
};

struct Activation {
  enum Kind : uint8_t { kSigmoid, kTanh, kSwish, kGelu, kFasterGelu, kErf };

  Kind kind;
  bool widens = false;     // It computes half in float.
  bool estimates = false;  // It multiplies by a Reciprocal where it would divide.
  float beta = 1;          // Of kSwish.
};

// An argument of printf.
struct Printed {
  enum class Kind : uint8_t { kInteger, kFloat, kPointer, kString };

  Kind kind;
  uint64_t bits;
};

// Where vector instructions leave a result for the scalar pipe.
enum class ResultRegister : uint8_t { kSum, kExtreme, kMerged };

// A core's n-th wait at a flag is for the n-th arrivals of the others. A token is for one waiter.
enum class MeetingKind : uint8_t { kHardware, kPolled, kToken };
struct Meeting {
  MeetingKind kind;
  uint64_t flag;  // A number, or an address in global memory.
};

// Bursts of a copy, in bytes. A gap runs from the end of one burst to the start of the next; in UB
// a burst ends with its last block.
struct Bursts {
  int64_t count, bytes, src_gap, dst_gap;
};

struct Padding {
  bool fill = false;
  int64_t left = 0, right = 0;  // In elements.
  uint64_t value = 0;
};

struct GmPointer {
  uintptr_t address = 0;
  bool bypass_reads = false, bypass_writes = false;  // Of L2.
};

}  // namespace ascend_kernels::sim
