#include "op_host/row_buffers.h"

#include <algorithm>

#include "op_host/rows.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kFloatBytes = sizeof(float), kBlockFloats = kBlockBytes / kFloatBytes;
// A long 16-bit column input is loaded on top of its floats, and sticks out by this much.
constexpr int64_t kOverhangBytes = 2048, kLongestApart = 4096;
constexpr int64_t kColumnRun = 1024;  // Elements that keep the vector unit busy for a call's time.

class Layout {
 public:
  Layout(const Problem& problem, const Platform& platform, Tiling& tiling)
      : program_(problem.program),
        t_(tiling),
        plan_(platform),
        in_registers_(platform.arch == Arch::k950),
        element_bytes_(ElementBytes(problem.dtype)),
        step_elements_(int64_t{tiling.tile_rows} * tiling.pitch),
        piece_floats_((tiling.piece_rows - 1) * tiling.pitch +
                      RoundUp(tiling.piece_cols, kBlockFloats)),
        functions_(FunctionsOf(tiling)),
        merges_(tiling.parts > 1 && tiling.launch != Launch::kFirst &&
                program_.accumulator_count > 0) {}

  bool Place() {
    AddSlots();
    AddValues();
    for (uint32_t k = 0; k < program_.column_count; ++k) AddColumn(k);
    if (!in_registers_) AddFloats();
    if (!plan_.Holds(0)) return false;
    t_.ub.total = plan_.Place(0);
    for (uint32_t k = 0; k < program_.element_count; ++k) {
      const ElementOperand& operand = program_.elements[k];
      const bool replaces_sum = t_.relays_addend && operand.flow == Flow::kOutput;
      t_.ub.slots[k] = t_.ub.slots[replaces_sum ? program_.augend : operand.over];
    }
    for (uint32_t k = 0; k < program_.column_count; ++k) {
      if (lead_bytes_[k] != 0) t_.columns[k].stored.first = t_.columns[k].floats + lead_bytes_[k];
    }
    if (shares_temp_)
      t_.ub.floats[0] = t_.ub.floats[program_.elements[program_.replaceable].float_buffer];
    return true;
  }

 private:
  // A register is always loaded whole.
  int64_t Padded(int64_t bytes) const { return bytes + (in_registers_ ? kRepeatBytes : 0); }

  void Add(uint32_t& offset, int64_t bytes, Bank bank = Bank::kEither) {
    plan_.Add(offset, bank, 0, Padded(bytes));
  }
  void Add(Buffers& buffers, int64_t count, int64_t bytes, Bank bank = Bank::kEither) {
    buffers.step = static_cast<uint32_t>(Padded(bytes));
    plan_.Add(buffers.first, bank, 0, count * buffers.step);
  }
  int64_t SlotBytes(int64_t element_bytes) const {
    return RoundUp(step_elements_ * element_bytes, 2 * kRepeatBytes);
  }

  // The first operand meets the others in instructions, and they meet the temporaries.
  static Bank BankOf(uint32_t element) { return element == 0 ? Bank::kEven : Bank::kOdd; }

  void AddSlots() {
    uint32_t inputs = 0;
    for (uint32_t k = 0; k < program_.element_count; ++k) {
      const ElementOperand& operand = program_.elements[k];
      if ((functions_ & (operand.users | operand.loaded_for)) != 0) inputs |= 1 << operand.over;
    }
    for (uint32_t k = 0; k < program_.element_count; ++k) {
      const Bank bank = element_bytes_ == kFloatBytes ? BankOf(k) : Bank::kEither;
      const int64_t count = t_.relays_addend && k == program_.addend ? kSlots : t_.slots;
      if ((inputs >> k & 1) != 0) Add(t_.ub.slots[k], count, SlotBytes(element_bytes_), bank);
    }
  }

  void AddValues() {
    const int64_t rows = t_.tile_rows, accumulators = program_.accumulator_count;
    UbLayout& at = t_.ub;
    t_.value_pitch = static_cast<uint32_t>(RoundUp(rows, kLanes));
    Add(at.values, t_.turns, program_.value_count * t_.value_pitch * kFloatBytes);
    if (program_.reads_at_index) {
      Add(at.picked, t_.turns, rows * kBlockBytes);
      Add(at.picked_floats, 2 * rows * kBlockBytes);
    }
    if (program_.has_index && in_registers_) Add(at.indices, rows * kBlockBytes);
    if (accumulators == 0) return;

    const int64_t terms = std::max((functions_ & kStages) != 0 ? t_.part_cols : 0, t_.results);
    const int64_t repeats = CeilDiv(terms, kLanes);
    t_.block_results_step = static_cast<uint32_t>(rows * repeats * kBlockFloats);
    const int64_t groups = CeilDiv(std::max<int64_t>(repeats * kBlockFloats, t_.results), kLanes);
    const bool by_blocks = (program_.functions & kStage1) != 0 && !in_registers_;  // reduction.h
    const int64_t group_floats = by_blocks ? groups * kBlockFloats : RoundUp(groups, kBlockFloats);
    t_.group_results_step = static_cast<uint32_t>(rows * group_floats);
    Add(at.block_results, program_.most_in_stage * t_.block_results_step * kFloatBytes);
    Add(at.group_results, program_.most_in_stage * t_.group_results_step * kFloatBytes);
    if (t_.parts == 1) return;

    const int64_t results = merges_ ? t_.results : CeilDiv(t_.part_cols, t_.result_cols);
    t_.result_pitch = static_cast<uint32_t>(RoundUp(results, kBlockFloats));
    const int64_t bytes = rows * t_.result_pitch * kFloatBytes;
    // Only the vector unit touches them in a single launch, so one buffer serves every turn.
    const bool copied = t_.launch != Launch::kOnly;
    Add(at.part_results, copied ? t_.turns : 1, accumulators * bytes);
    if (!copied) at.part_results.step = 0;
    if (merges_ && (program_.functions & kStage1) != 0) Add(at.part_counts, bytes);
  }

  void AddColumn(uint32_t k) {
    ColumnTiling& column = t_.columns[k];
    const int64_t pitch = t_.pitch, bytes = ElementBytes(column.dtype);
    // An instruction on several rows reads a whole pitch for each, even in the last part.
    const int64_t job_cols = t_.piece_rows > 1 ? CeilDiv(t_.job_cols, t_.part_cols) * pitch
                                               : RoundUp(t_.job_cols, kLanes);
    const bool is_narrow = column.has_tensor && bytes != kFloatBytes;
    if (column.holding == Holding::kNone) return;
    if (column.holding != Holding::kPerJob) {
      if (column.holding == Holding::kPerStep) Add(column.stored, t_.slots, SlotBytes(bytes));
      if (column.holding == Holding::kAsStored) Add(column.stored, 1, job_cols * bytes);
      return Add(column.floats, piece_floats_ * kFloatBytes, Bank::kOdd);
    }
    if (program_.columns[k].flow == Flow::kOutput) {
      if (is_narrow) Add(column.stored, 1, RoundUp(job_cols * bytes, kBlockBytes));
      const int64_t floats = (t_.piece_rows - 1) * pitch + RoundUp(job_cols, kLanes);
      return Add(column.floats, floats * kFloatBytes, Bank::kOdd);
    }
    // An even number keeps each repeat of them in the bank opposite its row's.
    const bool copies = !in_registers_ && pitch < kColumnRun;
    t_.column_copies =
        std::min<int64_t>(copies ? RoundUp(CeilDiv(kColumnRun, pitch), 2) : 1, t_.piece_rows);
    const int64_t narrow_bytes = RoundUp(2 * job_cols, kRepeatBytes);
    if (is_narrow) {
      // Lying apart saves casts, which a job of one tile feels. A longer job needs the room more.
      const bool lies_apart = job_cols <= kLongestApart && t_.tiles == t_.bands;
      lead_bytes_[k] =
          narrow_bytes + (lies_apart ? narrow_bytes : std::min(kOverhangBytes, narrow_bytes));
    }
    const int64_t float_bytes = t_.column_copies * job_cols * kFloatBytes;
    Add(column.floats, std::max(lead_bytes_[k] + narrow_bytes, float_bytes), Bank::kOdd);
  }

  void AddFloats() {
    const int64_t merge_floats = merges_ ? t_.tile_rows * t_.result_pitch : 0;
    const int64_t bytes = std::max(functions_ != 0 ? piece_floats_ : 0, merge_floats) * kFloatBytes;
    const bool widens = element_bytes_ != kFloatBytes;
    for (uint32_t i = 0; i < program_.float_buffer_count; ++i) {
      // The temporaries meet the column operands, or without any the first meets operand 0.
      Bank bank = program_.column_count > 0 || i > 0 ? Bank::kEven : Bank::kOdd;
      bool holds_element = false;
      for (uint32_t k = 0; widens && k < program_.element_count; ++k) {
        const ElementOperand& operand = program_.elements[k];
        if (operand.float_buffer != i || (operand.users & functions_) == 0) continue;
        if (i >= program_.temp_count) bank = BankOf(operand.over);
        holds_element = true;
      }
      if (i == 0) {
        shares_temp_ = widens && !holds_element && !t_.keeps_floats &&
                       (functions_ & kStages) != 0 && program_.replaceable < kMaxElements &&
                       program_.of_map.temps == 0 && !program_.has_rounded_sum;
        if (shares_temp_) continue;
      }
      if (holds_element || i < program_.temp_count) Add(t_.ub.floats[i], bytes, bank);
    }
    Add(t_.ub.ones, kRepeatBytes);
    const int64_t blocks = program_.spread_count * RoundUp(t_.tile_rows, kBlockFloats);
    Add(t_.ub.value_blocks, blocks * kBlockBytes);
  }

  const Declaration& program_;
  Tiling& t_;
  UbPlan plan_;
  const bool in_registers_;
  const int64_t element_bytes_, step_elements_, piece_floats_;
  const uint32_t functions_;  // That this launch runs.
  const bool merges_;
  bool shares_temp_ = false;               // The first temporary has no buffer of its own.
  uint32_t lead_bytes_[kMaxColumns] = {};  // From an input's floats to where it is loaded.
};

}  // namespace

bool PlaceBuffers(const Problem& problem, const Platform& platform, Tiling& tiling) {
  return Layout(problem, platform, tiling).Place();
}

}  // namespace ascend_kernels::rows
