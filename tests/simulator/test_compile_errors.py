"""What a chip, or CANN's headers, would not compile does not compile here."""

import re

import pytest

from ascend_kernels.simulator import SimulatorError, compile_kernels

TENSORS = """
LocalTensor<float> f32; LocalTensor<half> f16; LocalTensor<bfloat16_t> bf16;
LocalTensor<int32_t> i32; LocalTensor<uint32_t> u32; LocalTensor<uint8_t> u8;
GlobalTensor<float> gm; int number; const uint64_t constant_mask[2] = {};
"""
LACKS_TYPE = "this chip lacks it for this element type"
REFUSED = {
    "910B": {
        "Add(bf16, bf16, bf16, 8)": f"Add: {LACKS_TYPE}",
        "Mul(u32, u32, u32, 8)": f"Mul: {LACKS_TYPE}",
        "And(i32, i32, i32, 8)": f"And: {LACKS_TYPE}",
        "Exp(i32, i32, 8)": f"Exp: {LACKS_TYPE}",
        "Compare(u8, bf16, bf16, CMPMODE::EQ, 128)": f"Compare: {LACKS_TYPE}",
        "Cast(f32, u32, RoundMode::CAST_NONE, 8)": "lacks the conversion",
        "PipeBarrier<PIPE_S>()": "the scalar pipe has no barrier",
        "Adds(f32, f32, 1, 8)": "no matching function",
        "Relu(f32, f32, constant_mask, 1, {})": "conver",
        "DataCopy(f32, gm, {1, number, 0, 0})": "narrow",
        "half(1.0f) * half(2.0f)": "deleted",
        "Reg::CreateMask<float>()": "Reg",
    },
    "950": {
        "Div(bf16, bf16, bf16, 8)": f"Div: {LACKS_TYPE}",
        "Reg::RegTensor<bfloat16_t> r; Reg::MaskReg m; Reg::Muls(r, r, 2.0f, m)": "Muls: this",
        "Reg::RegTensor<float> r; Reg::MaskReg m; "
        "Reg::Mul<float, Reg::MaskMergeMode::MERGING>(r, r, r, m)": "lacks that MaskMergeMode",
        "Reg::RegTensor<int32_t> r; Reg::MaskReg m; Reg::ShiftRights(r, r, 1, m)": "ShiftRights: ",
        "Reg::RegTensor<half> r; Reg::LoadAlign(r, (float*)0)": "register's element type",
    },
    "310P": {
        "Duplicate(bf16, bf16.GetValue(0), 8)": "this chip has no bfloat16_t",
        "DataCopyPad(gm, f32, DataCopyExtParams())": "DataCopyPad: this chip lacks it",
        "ShiftLeft(u32, u32, 1u, 8)": f"ShiftLeft: {LACKS_TYPE}",
        "Copy(f32, f32, 64, 1, {})": f"Copy: {LACKS_TYPE}",
        "gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)": "SetL2CacheHint: this chip lacks it",
    },
}


def compile_statements(path, chip, statements):
    functions = "".join(f"void f{i}() {{ {code}; }}\n" for i, code in enumerate(statements))
    path.write_text(
        f'#include "kernel_operator.h"\nusing namespace AscendC;{TENSORS}#line 1000\n{functions}'
    )
    return compile_kernels(path, ["f0"], chip=chip, flags=["-O0"])


@pytest.mark.parametrize("chip", REFUSED)
def test_each_statement_is_refused_at_its_line(tmp_path, chip):
    with pytest.raises(SimulatorError, match=f"does not compile for the {chip}") as raised:
        compile_statements(tmp_path / "refused.asc", chip, REFUSED[chip])
    for line, (statement, message) in enumerate(REFUSED[chip].items(), 1000):
        assert f"refused.asc:{line}:" in str(raised.value), statement
        assert re.search(f"error: .*{message}", str(raised.value)), statement


def test_another_chip_takes_what_one_lacks(tmp_path):
    statements = [*list(REFUSED["910B"])[:3], *REFUSED["310P"]]
    assert "f0" in compile_statements(tmp_path / "taken.asc", "950", statements)
