#include "op_kernel/cross_entropy/cross_entropy.h"

#include "csrc/cpu/simd/rows.h"

namespace ascend_kernels::cpu {

#define ASCEND_WITH_AND_WITHOUT_CAP(Program, bits) \
  ASCEND_CPU_ROW_PROGRAM(Program<bits>)            \
  ASCEND_CPU_ROW_PROGRAM(Program<bits | kCapped>)

ASCEND_WITH_AND_WITHOUT_CAP(TokenScores, 0)
ASCEND_WITH_AND_WITHOUT_CAP(TokenScores, kWithEntropy)
ASCEND_WITH_AND_WITHOUT_CAP(TokenScores, kWithMean)
ASCEND_WITH_AND_WITHOUT_CAP(TokenScores, kWithEntropy | kWithMean | kRanks)
ASCEND_WITH_AND_WITHOUT_CAP(TokenScoresGrad, 0)
ASCEND_WITH_AND_WITHOUT_CAP(TokenScoresGrad, kWithEntropy)

}  // namespace ascend_kernels::cpu
