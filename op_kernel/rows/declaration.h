// What a row program declares about itself (program.h). Shared by host and device code.
#pragma once

#include <cstdint>

namespace ascend_kernels::rows {

constexpr uint32_t kMaxElements = 4, kMaxColumns = 8, kMaxValues = 16, kMaxOptions = 4;
constexpr uint32_t kMaxValueTensors = 8;  // Values that are inputs or outputs come first.

// The functions that go over a row's elements. As bits, they say which ones use an operand.
constexpr uint32_t kStage0 = 1, kStage1 = 2, kMap = 4;
constexpr uint32_t kStages = kStage0 | kStage1;

enum class Flow : uint32_t { kNone, kInput, kOutput, kRoundedSum };

// An operand with a number for each element of the rows. All of these have one dtype.
struct ElementOperand {
  Flow flow = Flow::kNone;
  uint32_t users = 0;
  uint32_t over = 0;    // The input whose place an output takes in UB.
  uint32_t addend = 0;  // A rounded sum adds this input to `over`.
  // Completed fills in the rest.
  uint32_t loaded_for = 0;    // The functions that need it copied in.
  uint32_t float_buffer = 0;  // Where its floats lie, if they are not the stored numbers.
};

// One that only a rounded sum reads has no users.
constexpr ElementOperand ElementInput(uint32_t users) { return {Flow::kInput, users}; }
// The map writes it.
constexpr ElementOperand ElementOutput(uint32_t over) { return {Flow::kOutput, kMap, over}; }
// An output that the program reads like an input: two inputs, added and rounded to their dtype.
constexpr ElementOperand RoundedSum(uint32_t users, uint32_t first, uint32_t second) {
  return {Flow::kRoundedSum, users, first, second};
}

// An operand with a number for each column, in a dtype of its own. Its tensor's shape says whether
// it has one row for all, one for each sample, or one for each token.
struct ColumnOperand {
  Flow flow = Flow::kNone;
  uint32_t users = 0;
  float absent = 0;  // What an input holds when the call has no tensor for it.
};

constexpr ColumnOperand ColumnInput(uint32_t users, float absent) {
  return {Flow::kInput, users, absent};
}
// The sum of the terms that `user` gives to AddDown, over the rows that share a row of the output.
constexpr ColumnOperand ColumnSum(uint32_t user) { return {Flow::kOutput, user}; }

enum class Source : uint32_t { kComputed, kSum, kMaximum, kAtIndex };

// A float32 number for each row. One that is not declared is a temporary of the row functions.
struct RowValue {
  Flow flow = Flow::kNone;
  uint32_t users = 0;
  Source source = Source::kComputed;
  uint32_t from = 0;  // An accumulator's stage, or the element operand that is read at the index.
};

// It is 0 when the call has no tensor for it.
constexpr RowValue RowInput(uint32_t users = 0) { return {Flow::kInput, users}; }
constexpr RowValue RowOutput(uint32_t users = 0) { return {Flow::kOutput, users}; }
constexpr RowValue Computed(uint32_t users) { return {Flow::kNone, users}; }
constexpr RowValue SumIn(uint32_t stage) { return {Flow::kNone, 0, Source::kSum, stage}; }
// It may pass over a NaN.
constexpr RowValue MaximumIn(uint32_t stage) { return {Flow::kNone, 0, Source::kMaximum, stage}; }
constexpr RowValue AtIndex(uint32_t element) { return {Flow::kNone, 0, Source::kAtIndex, element}; }

// What the stages together, or the map, need of the vector unit.
struct Needs {
  uint32_t temps = 0;
  uint32_t passes = 0;  // Cycles for 64 elements on the 910B, without casts. Tiling ranks by them.
};

struct Declaration {
  ElementOperand elements[kMaxElements];
  ColumnOperand columns[kMaxColumns];
  RowValue values[kMaxValues];
  uint32_t value_count = 0;
  bool has_index = false;    // Each row names one of its columns, or is ignored and gives zeros.
  uint32_t widest_part = 0;  // Of a program of two stages. The tiling cuts any other as it likes.
  // An element operand that the stages no longer read once they have written their first temporary.
  uint32_t replaceable = kMaxElements;
  Needs of_stages, of_map;
  uint32_t repeated_passes = 0;  // Those that the map adds unless the elements are kept.

  // Completed fills in the rest.
  uint32_t functions = 0, column_input_users = 0;
  uint32_t element_count = 0, column_count = 0;
  uint32_t accumulator_count = 0, accumulator[kMaxValues] = {};  // Numbered among themselves.
  uint32_t most_in_stage = 0, place_in_stage[kMaxValues] = {};   // The same within each stage.
  uint32_t spread_count = 0, spread_place[kMaxValues] = {};      // The same of values with users.
  uint32_t augend = 0, addend = kMaxElements;  // The inputs of the one rounded sum.
  uint32_t temp_count = 0;
  // The temporaries come first. The map's own operands share buffers with the stages' temporaries.
  uint32_t float_buffer_count = 0;
  bool has_rounded_sum = false, has_column_sums = false, reads_at_index = false;
};

constexpr uint32_t Larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

constexpr void AssignFloatBuffers(Declaration& d) {
  uint32_t next = d.of_map.temps;
  for (ElementOperand& operand : d.elements) {
    const bool follows_input = operand.flow == Flow::kOutput && d.elements[operand.over].users != 0;
    if (operand.users == kMap && !follows_input) operand.float_buffer = next++;
  }
  // A rounded sum widens its addend into the first buffer.
  next = Larger(next, Larger(d.of_stages.temps, d.has_rounded_sum));
  for (ElementOperand& operand : d.elements) {
    if ((operand.users & kStages) != 0) operand.float_buffer = next++;
  }
  for (ElementOperand& operand : d.elements) {
    const ElementOperand& input = d.elements[operand.over];
    if (operand.flow == Flow::kOutput && input.users != 0)
      operand.float_buffer = input.float_buffer;
  }
  d.float_buffer_count = next;
}

constexpr Declaration Completed(Declaration d) {
  for (uint32_t k = 0; k < kMaxElements; ++k) {
    ElementOperand& operand = d.elements[k];
    if (operand.flow != Flow::kNone) d.element_count = k + 1;
    d.functions |= operand.users;
    if (operand.flow == Flow::kInput) operand.over = k, operand.loaded_for |= operand.users;
    if (operand.flow != Flow::kRoundedSum) continue;
    d.has_rounded_sum = true, d.augend = operand.over, d.addend = operand.addend;
    d.elements[operand.over].loaded_for |= kStage0;
    d.elements[operand.addend].loaded_for |= kStage0;
  }
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    if (d.columns[k].flow != Flow::kNone) d.column_count = k + 1;
    if (d.columns[k].flow == Flow::kInput) d.column_input_users |= d.columns[k].users;
    if (d.columns[k].flow == Flow::kOutput) d.has_column_sums = true;
  }
  uint32_t in_stage[2] = {};
  for (uint32_t k = 0; k < kMaxValues; ++k) {
    const Source source = d.values[k].source;
    if (source == Source::kSum || source == Source::kMaximum) {
      d.accumulator[k] = d.accumulator_count++;
      d.place_in_stage[k] = in_stage[d.values[k].from == kStage1]++;
    }
    if (d.values[k].users != 0) d.spread_place[k] = d.spread_count++;
    if (source == Source::kAtIndex) d.reads_at_index = true;
  }
  d.most_in_stage = Larger(in_stage[0], in_stage[1]);
  d.temp_count = Larger(d.of_stages.temps, d.of_map.temps);
  AssignFloatBuffers(d);
  return d;
}

template <typename Program>
constexpr Declaration kDeclared = Completed(Program::Declare());

}  // namespace ascend_kernels::rows
