// Runs a program's functions on a piece on the 950, each as one register loop. A loop's arguments
// can only be numbers and pointers, so the arrays are spelt out.
#pragma once

#include "op_kernel/rows/index.h"
#include "op_kernel/rows/operands_registers.h"
#include "op_kernel/rows/reduction.h"

namespace ascend_kernels::rows {

template <typename Program, typename T, uint32_t kFunction, bool kSumsColumns>
__simd_vf__ inline void ElementLoop(__ubuf__ T* e0, __ubuf__ T* e1, __ubuf__ T* e2, __ubuf__ T* e3,
                                    __ubuf__ float* c0, __ubuf__ float* c1, __ubuf__ float* c2,
                                    __ubuf__ float* c3, __ubuf__ float* c4, __ubuf__ float* c5,
                                    __ubuf__ float* c6, __ubuf__ float* c7, uint32_t per_piece,
                                    __ubuf__ float* values, uint32_t value_pitch,
                                    __ubuf__ float* block_results, uint32_t block_results_step,
                                    uint32_t block_pitch, __ubuf__ float* indices, float first_col,
                                    uint16_t rows, uint16_t repeats, uint32_t cols, uint32_t pitch,
                                    float o0, float o1, float o2, float o3) {
  constexpr bool kHasIndex = kDeclared<Program>.has_index;
  Operands<Program, T, kSumsColumns> p;
  p.stored[0] = e0, p.stored[1] = e1, p.stored[2] = e2, p.stored[3] = e3;
  p.column_floats[0] = c0, p.column_floats[1] = c1, p.column_floats[2] = c2;
  p.column_floats[3] = c3, p.column_floats[4] = c4, p.column_floats[5] = c5;
  p.column_floats[6] = c6, p.column_floats[7] = c7;
  p.options[0] = o0, p.options[1] = o1, p.options[2] = o2, p.options[3] = o3;
  p.block_results_step = block_results_step;
  p.one_block = reg::CreateMask<float, reg::MaskPattern::VL8>();
  for (uint16_t row = 0; row < rows; ++row) {
    uint32_t left = cols;
    p.template LoadValues<kFunction>(values + row, value_pitch);
    if constexpr (kHasIndex) {
      LoadToAllLanes(p.index, indices + row * kFloatsPerBlock);
      reg::Arange(p.column_numbers, first_col);
    }
    for (uint16_t i = 0; i < repeats; ++i) {
      lanes::Extent n = reg::UpdateMask<float>(left);
      p.at = row * pitch + i * kLanes;
      p.block_results = block_results + row * block_pitch + i * kFloatsPerBlock;
      p.template LoadElements<kFunction>(n);
      p.template LoadColumns<kFunction>(row * pitch, i * kLanes, per_piece);
      if constexpr (kFunction == kMap) {
        Program::Map(p, n);
        p.StoreOutputs(n);
      } else {
        Program::template Stage<kFunction>(p, n);
      }
      if constexpr (kHasIndex) lanes::Adds(p.column_numbers, p.column_numbers, 64.0f, n);
    }
  }
}

template <typename Program, uint32_t kStage>
__simd_vf__ inline void MergeLoop(__ubuf__ float* parts, uint32_t parts_step,
                                  __ubuf__ float* counts, __ubuf__ float* values,
                                  uint32_t value_pitch, __ubuf__ float* block_results,
                                  uint32_t block_results_step, uint16_t rows, uint16_t repeats,
                                  uint32_t cols, uint32_t pitch, float o0, float o1, float o2,
                                  float o3) {
  Operands<Program, float, false> p;
  p.options[0] = o0, p.options[1] = o1, p.options[2] = o2, p.options[3] = o3;
  p.block_results_step = block_results_step;
  p.one_block = reg::CreateMask<float, reg::MaskPattern::VL8>();
  for (uint16_t row = 0; row < rows; ++row) {
    uint32_t left = cols;
    p.template LoadValues<kStage>(values + row, value_pitch);
    for (uint16_t i = 0; i < repeats; ++i) {
      lanes::Extent n = reg::UpdateMask<float>(left);
      p.block_results = block_results + (row * repeats + i) * kFloatsPerBlock;
      p.LoadParts(parts + row * pitch + i * kLanes, parts_step);
      reg::LoadAlign(p.counts, counts + i * kLanes);
      Program::template Merge<kStage>(p, n);
    }
  }
}

// The `r` of program.h.
template <typename Program>
struct RowValues {
  static constexpr Declaration kProgram = kDeclared<Program>;

  template <uint32_t k = 0>
  ASCEND_FORMULA void Load(__ubuf__ float* first, uint32_t pitch) {
    if constexpr (k < kProgram.value_count) {
      reg::LoadAlign(values[k], first + k * pitch);
      Load<k + 1>(first, pitch);
    }
  }

  template <uint32_t k = 0>
  ASCEND_FORMULA void Store(__ubuf__ float* first, uint32_t pitch, lanes::Extent& n) {
    if constexpr (k < kProgram.value_count) {
      constexpr Flow kFlow = kProgram.values[k].flow;
      if constexpr (kFlow == Flow::kOutput ||
                    (kFlow == Flow::kNone && kProgram.values[k].users != 0)) {
        reg::StoreAlign(first + k * pitch, values[k], n);
      }
      Store<k + 1>(first, pitch, n);
    }
  }

  lanes::Floats values[kProgram.value_count];
  float options[kMaxOptions];
  float count, inverse_count;
};

template <typename Program, uint32_t kNext>
__simd_vf__ inline void RowLoop(__ubuf__ float* values, uint32_t value_pitch, uint16_t repeats,
                                float count, float inverse_count, float o0, float o1, float o2,
                                float o3) {
  RowValues<Program> r;
  r.options[0] = o0, r.options[1] = o1, r.options[2] = o2, r.options[3] = o3;
  r.count = count, r.inverse_count = inverse_count;
  lanes::Extent all = reg::CreateMask<float, reg::MaskPattern::ALL>();
  for (uint16_t i = 0; i < repeats; ++i) {
    r.Load(values + i * kLanes, value_pitch);
    if constexpr (kNext == kStage1) {
      Program::Between(r, all);
    } else {
      Program::Conclude(r, all);
    }
    // A value that the function leaves alone is stored back as it was loaded.
    reg::LocalMemBar<reg::MemType::VEC_LOAD, reg::MemType::VEC_STORE>();
    r.Store(values + i * kLanes, value_pitch, all);
  }
}

// As in functions_ub.h.
template <typename Program, typename T>
class Functions {
 public:
  __aicore__ inline explicit Functions(Job& job) : job_(job), tiling_(job.tiling) {}

  __aicore__ inline void StartTile(const Step& /*step*/, uint32_t rows, const int32_t* indices) {
    if constexpr (kProgram.has_index) {
      for (uint32_t row = 0; row < rows; ++row) {
        AscendC::Duplicate(job_.At(tiling_.ub.indices)[row * kFloatsPerBlock],
                           static_cast<float>(indices[row]), int32_t{kFloatsPerBlock});
      }
    }
  }

  template <uint32_t kFunction>
  __aicore__ inline void OverElements(const Step& step, const Piece& piece, uint32_t block_pitch) {
    if constexpr (kProgram.has_column_sums) {
      if (tiling_.sums_columns != 0) return Loop<kFunction, true>(step, piece, block_pitch);
    }
    Loop<kFunction, false>(step, piece, block_pitch);
  }

  template <uint32_t kStage>
  __aicore__ inline void Merge(const Step& step, const Shape& shape) {
    const float* options = tiling_.options;
    asc_vf_call<MergeLoop<Program, kStage>>(
        lanes::AddressOf(job_.PartResults(0, step)), tiling_.tile_rows * tiling_.result_pitch,
        Floats(tiling_.ub.part_counts), Values(step), tiling_.value_pitch,
        Floats(tiling_.ub.block_results), tiling_.block_results_step,
        static_cast<uint16_t>(shape.rows), Repeats(shape.cols), shape.cols, shape.pitch, options[0],
        options[1], options[2], options[3]);
  }

  template <uint32_t kNext>
  __aicore__ inline void OverRows(const Step& step, uint32_t rows, float count) {
    const float* options = tiling_.options;
    asc_vf_call<RowLoop<Program, kNext>>(Values(step), tiling_.value_pitch, Repeats(rows), count,
                                         1.0f / count, options[0], options[1], options[2],
                                         options[3]);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;

  __aicore__ inline static uint16_t Repeats(uint32_t count) {
    return static_cast<uint16_t>(StepsToCover(count, kLanes));
  }
  __aicore__ inline __ubuf__ float* Floats(uint32_t offset) {
    return lanes::AddressOf(job_.At(offset));
  }
  __aicore__ inline __ubuf__ float* Values(const Step& step) {
    return lanes::AddressOf(job_.Value(0, step));
  }
  template <uint32_t kElement>
  __aicore__ inline __ubuf__ T* Stored(const Step& step, const Piece& piece) {
    return lanes::AddressOf(job_.Stored<Program, kElement, T>(step)) + piece.Start();
  }
  __aicore__ inline __ubuf__ float* Column(uint32_t k, uint32_t col) {
    const uint32_t is_per_job = ~tiling_.per_piece >> k & 1;
    return Floats(tiling_.columns[k].floats) + is_per_job * col;
  }

  template <uint32_t kFunction, bool kSumsColumns>
  __aicore__ inline void Loop(const Step& step, const Piece& piece, uint32_t block_pitch) {
    const float* options = tiling_.options;
    const Shape& shape = piece.shape;
    const uint32_t col = step.col + piece.col;
    asc_vf_call<ElementLoop<Program, T, kFunction, kSumsColumns>>(
        Stored<0>(step, piece), Stored<1>(step, piece), Stored<2>(step, piece),
        Stored<3>(step, piece), Column(0, col), Column(1, col), Column(2, col), Column(3, col),
        Column(4, col), Column(5, col), Column(6, col), Column(7, col), tiling_.per_piece,
        Values(step) + piece.row, tiling_.value_pitch,
        Floats(tiling_.ub.block_results) + piece.row * block_pitch + piece.col / kFloatsPerBlock,
        tiling_.block_results_step, block_pitch,
        Floats(tiling_.ub.indices) + piece.row * kFloatsPerBlock,
        static_cast<float>(static_cast<int32_t>(job_.first_col + col)),
        static_cast<uint16_t>(shape.rows), Repeats(shape.cols), shape.cols, shape.pitch, options[0],
        options[1], options[2], options[3]);
  }

  Job& job_;
  const Tiling& tiling_;
};

}  // namespace ascend_kernels::rows
