// Arithmetic and logic on registers.
#pragma once

#include "precision.h"
#include "register_types.h"

namespace AscendC {
namespace Reg {

// A pointer to one of these may stand in place of the MaskMergeMode.
struct ExpSpecificMode {
  MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
  ExpAlgo algo = ExpAlgo::INTRINSIC;
};
struct LnSpecificMode {
  MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
  LnAlgo algo = LnAlgo::INTRINSIC;
};
struct DivSpecificMode {
  MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
  bool precisionMode = false;
  DivAlgo algo = DivAlgo::INTRINSIC;
};
struct SqrtSpecificMode {
  MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
  bool precisionMode = false;
  SqrtAlgo algo = SqrtAlgo::INTRINSIC;
};

}  // namespace Reg

namespace detail {

template <sim::Op kOp, typename T, typename R, auto kMode>
void OnRegisters(const sim::Call& call, R& dst, R& a, const sim::RegisterSource& b,
                 Reg::MaskReg& mask) {
  using sim::Op;
  constexpr bool kFlushes =
      kOp == Op::kExp || kOp == Op::kLn || kOp == Op::kDiv || kOp == Op::kSqrt;
  uint8_t mode = kFlushes ? sim::kFlushSubnormals : 0;
  bool merge;
  if constexpr (kFlushes && std::is_pointer_v<decltype(kMode)>) {
    mode = SubnormalMode(kMode->algo);
    merge = Merges<kMode->mrgMode, false>();
  } else {
    merge = Merges<kMode, kOp == Op::kAdd || kOp == Op::kMax || kOp == Op::kMin>();
  }
  sim::ComputeRegister(call, {kOp, mode}, LaneType<T, R>(), dst.state, {&a.state}, b, &mask, merge);
}

}  // namespace detail

namespace Reg {

#define ASCEND_SIM_UNARY(Name, op, types)                                                  \
  template <typename T = DefaultType, auto kMode = MaskMergeMode::ZEROING, typename R>     \
  auto Name(R& dst, R& src, MaskReg& mask, ASCEND_SIM_SITE) -> decltype(void(dst.state)) { \
    using namespace detail;                                                                \
    ASCEND_SIM_REQUIRE(Name, typename R::ActualT, types);                                  \
    OnRegisters<sim::Op::op, T, R, kMode>({#Name, site}, dst, src, {}, mask);              \
  }

#define ASCEND_SIM_BINARY(Name, op, types)                                                     \
  template <typename T = DefaultType, auto kMode = MaskMergeMode::ZEROING, typename R>         \
  auto Name(R& dst, R& a, R& b, MaskReg& mask, ASCEND_SIM_SITE) -> decltype(void(dst.state)) { \
    using namespace detail;                                                                    \
    ASCEND_SIM_REQUIRE(Name, typename R::ActualT, types);                                      \
    OnRegisters<sim::Op::op, T, R, kMode>({#Name, site}, dst, a, {&b.state}, mask);            \
  }

#define ASCEND_SIM_WITH_SCALAR(Name, op, types, scalar_types)                                   \
  template <typename T = DefaultType, typename S, MaskMergeMode kMode = MaskMergeMode::ZEROING, \
            typename R>                                                                         \
  void Name(R& dst, R& src, S scalar, MaskReg& mask, ASCEND_SIM_SITE) {                         \
    using namespace detail;                                                                     \
    ASCEND_SIM_REQUIRE(Name, typename R::ActualT, types);                                       \
    ASCEND_SIM_REQUIRE(Name, S, scalar_types);                                                  \
    Merges<kMode, false>();                                                                     \
    OnRegisters<sim::Op::op, T, R, kMode>({#Name, site}, dst, src, ScalarFor<R>(scalar), mask); \
  }

ASCEND_SIM_UNARY(Abs, kAbs, kSigned)
ASCEND_SIM_UNARY(Neg, kNeg, kSigned)
ASCEND_SIM_UNARY(Relu, kRelu, kFloats | kI32)
ASCEND_SIM_UNARY(Not, kNot, kFloats | kIntegers)
ASCEND_SIM_UNARY(Exp, kExp, kFloats)
ASCEND_SIM_UNARY(Ln, kLn, kFloats)
ASCEND_SIM_UNARY(Log, kLn, kFloats)
ASCEND_SIM_UNARY(Sqrt, kSqrt, kFloats)

ASCEND_SIM_BINARY(Add, kAdd, kMovable)
ASCEND_SIM_BINARY(Sub, kSub, kMovable)
ASCEND_SIM_BINARY(Mul, kMul, kMovable)
ASCEND_SIM_BINARY(Div, kDiv, kFloats)
ASCEND_SIM_BINARY(Max, kMax, kMovable)
ASCEND_SIM_BINARY(Min, kMin, kMovable)
ASCEND_SIM_BINARY(And, kAnd, kIntegers)
ASCEND_SIM_BINARY(Or, kOr, kIntegers)
ASCEND_SIM_BINARY(Xor, kXor, kIntegers)
ASCEND_SIM_BINARY(MulAddDst, kMulAddDst, kMovable)
ASCEND_SIM_BINARY(MulDstAdd, kFusedMulAdd, kFloats | kBF16)

ASCEND_SIM_WITH_SCALAR(Adds, kAdd, kMovable, kMovable)
ASCEND_SIM_WITH_SCALAR(Muls, kMul, kFloats | kIntegers, kFloats | kIntegers)
ASCEND_SIM_WITH_SCALAR(Maxs, kMax, kMovable, kMovable)
ASCEND_SIM_WITH_SCALAR(Mins, kMin, kMovable, kMovable)
ASCEND_SIM_WITH_SCALAR(Axpy, kAxpy, kFloats, kFloats)
ASCEND_SIM_WITH_SCALAR(ShiftLefts, kShiftLeft, kIntegers, kI16)
ASCEND_SIM_WITH_SCALAR(ShiftRights, kShiftRight, kIntegers, kI16)

#undef ASCEND_SIM_WITH_SCALAR
#undef ASCEND_SIM_BINARY
#undef ASCEND_SIM_UNARY

template <typename T = DefaultType, typename R>
void Mull(R& low, R& high, R& a, R& b, MaskReg& mask, ASCEND_SIM_SITE) {
  ASCEND_SIM_REQUIRE(Mull, typename R::ActualT, detail::kI32 | detail::kU32);
  sim::MultiplyWide({"Mull", site}, detail::LaneType<T, R>(), low.state, high.state, a.state,
                    b.state, mask);
}

template <typename T = DefaultType, typename R>
void Add(MaskReg& carry, R& dst, R& a, R& b, MaskReg& mask, ASCEND_SIM_SITE) {
  ASCEND_SIM_REQUIRE(Add, typename R::ActualT, detail::kI32 | detail::kU32);
  detail::LaneType<T, R>();
  sim::AddWithCarry({"Add", site}, carry, dst.state, a.state, b.state, mask);
}

}  // namespace Reg
}  // namespace AscendC
