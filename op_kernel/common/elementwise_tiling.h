// What the host tells an elementwise kernel. Shared by host and device code.
#pragma once

#include "op_kernel/common/dtype.h"
#include "op_kernel/common/grid_tiling.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

constexpr uint32_t kMaxOutputs = 2;
constexpr uint32_t kMaxInputs = 4;
constexpr uint32_t kMaxTemps = 3;
constexpr uint32_t kMaxMarks = 2;
constexpr uint32_t kMaxFormulaOptions = 6;
constexpr uint32_t kMaxOperands = kMaxOutputs + kMaxInputs;  // Outputs come first.
constexpr uint32_t kElementwiseAxes = 5;

// The buffers that a formula needs. Two values that meet as the sources of one instruction run at
// full speed only from opposite banks, so a formula names the odd ones: bit i is input or temp i.
struct FormulaShape {
  uint32_t outputs;
  uint32_t inputs;
  uint32_t temps;
  uint32_t marks;
  uint32_t odd_inputs;
  uint32_t odd_temps;
  bool uses_reciprocal;
  uint32_t passes;  // Roughly. It decides how many cores a small tensor is worth.
};

// Numbers that are the same for every element. Each formula gives them their meanings.
struct FormulaOptions {
  float values[kMaxFormulaOptions];
};

// Whether the first two outputs, or inputs, are the two halves of one tensor's rows.
enum class Pairing : uint32_t { kNone, kInOrder, kSwapped };

// An input that broadcasts within a tile (spread.h): element i is value `i / run % values`.
struct SpreadInput {
  uint32_t operand;  // 0 if there is none.
  uint32_t run;
  uint32_t values;
  uint32_t grain;     // Elements for each entry of the pattern: 1, or a block of them.
  uint32_t pattern;   // Entries for a tile, in whole blocks.
  uint32_t gathered;  // Entries after which the pattern repeats.
  uint32_t varies;    // Whether tiles differ in their values.
};

// Byte offsets in UB.
struct ElementwiseBuffers {
  uint32_t slots[kMaxOperands][kSlots];
  uint32_t widened[kMaxInputs];
  uint32_t temps[kMaxTemps];
  uint32_t marks[kMaxMarks];
  uint32_t ones;
  uint32_t unpacked[kMaxInputs];  // This and `lines` serve strips.h.
  uint32_t lines;
  uint32_t offsets;  // This, `pattern` and `spread` serve spread.h.
  uint32_t pattern;
  uint32_t spread;
  uint32_t total;
};

// Every operand is rows of `cols` adjacent elements. Grid axis 0 counts tiles along a row, and
// axis 1 tiles across rows.
struct ElementwiseTiling {
  Grid<kElementwiseAxes, kMaxOperands> grid;
  int64_t tiles;
  int64_t rows;
  int64_t cols;
  int64_t row_strides[kMaxOperands];
  uint32_t cores;
  uint32_t tile_rows;
  uint32_t tile_cols;
  uint32_t strip_rows;  // Not 0 when rows are so short that they travel as strips.
  Pairing output_pairing;
  Pairing input_pairing;
  SpreadInput spread;
  uint32_t bypass_l2;  // Bit i is operand i.
  ElementwiseBuffers ub;
  FormulaOptions options;
};

struct ElementwiseLaunch {
  uint8_t* outputs[kMaxOutputs];
  uint8_t* inputs[kMaxInputs];
  DType dtype;
  uint32_t variant;  // The operator's own choice of formula.
  ElementwiseTiling tiling;
};

}  // namespace ascend_kernels
