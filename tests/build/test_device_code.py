"""tools/check_device_code.py refuses each planted fault, for that reason."""

import shutil
import subprocess
import sys

import pytest

from installs import ROOT, run

pytestmark = [
    pytest.mark.slow,
    # CI installs clang, and its check-device-code lane fails without it.
    pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++"),
]

KERNEL = """
#include "op_kernel/common/export.h"
#include "kernel_operator.h"
{before}
template <int kUnused> __aicore__ inline float Step(float x, int n) {{ {body} }}
template <int kUnused> __global__ __vector__ void entry(GM_ADDR address, int n) {{
  __gm__ float* values = (__gm__ float*)address;
  values[0] = Step<kUnused>(values[1], n);
}}
void Launch(uint8_t* x, void* stream) {{ entry<0><<<1, ASCEND_RESERVED, stream>>>(x, 2); }}
"""
FRAME = "volatile float a[{}]; a[n] = x; return a[0]"
INNER = "__aicore__ inline float Inner(float x, int n) { " + FRAME.format(5000) + "; }"
FAULTS = {
    "host function": ("inline float Host(float x) { return x; }", "return Host(x);", "'Host'"),
    "constexpr function": ("constexpr int Host(int n) { return n; }", "return Host(n);", "'Host'"),
    "standard library": ("#include <cmath>", "return std::exp(x);", "'exp'"),
    "global": ("int calls;", "return x + ++calls;", "__host__ variable 'calls'"),
    "static": ("", "static int calls; return x + ++calls;", "mutable static variable"),
    "promotion": ("", "return x * 0.1;", "double-promotion"),
    "double": ("", "return static_cast<float>(n * 0.1);", "kernel.asc:5: arithmetic in double"),
    "frame": ("", FRAME.format(8200) + ";", "needs a stack of 32"),
    "nested frames": (INNER, FRAME.format(5000) + " + Inner(x, n);", "needs a stack of 40"),
    "recursion": ("", "return n ? Step<kUnused>(x, n - 1) : x;", "recursive"),
}


def check(folder, before, body, *options):
    source = folder / "kernel.asc"
    source.write_text(KERNEL.format(before=before, body=body))
    command = [sys.executable, ROOT / "tools/check_device_code.py", source, *options]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused(fault, tmp_path):
    before, body, reason = FAULTS[fault]
    result = check(tmp_path, before, body, "--chips", "910B")
    assert result.returncode == 1 and reason in result.stdout, result.stdout


def test_each_chip_is_checked_and_constants_pass(tmp_path):
    before = "constexpr float kTable[] = {1 / 3.0, 2}; constexpr int kArch = __NPU_ARCH__;"
    body = "static constexpr float kOwn[] = {1, 2}; static_assert(kArch != 3510);"
    output = check(tmp_path, before, body + FRAME.format(8000) + " + kTable[n] + kOwn[n];").stdout
    for verdict in ("910B  kernel.asc: ok", "950   kernel.asc: FAILED", "310P  kernel.asc: ok"):
        assert verdict in output


def test_the_size_estimate_counts_each_inlined_copy(tmp_path):
    def instructions(calls):
        stores = "".join(f"a[{i}] = x;" for i in range(100))
        before = "__aicore__ __attribute__((noinline)) void Fill(float x) {"
        before += f"volatile float a[100]; {stores} (void)a; }}"
        source = tmp_path / "kernel.asc"
        source.write_text(KERNEL.format(before=before, body="Fill(x);" * calls + "return x;"))
        output = run(sys.executable, ROOT / "tools/code_size.py", source, "--chips", "910B")
        return int(output.split()[-2])

    assert instructions(5) - instructions(2) == 300


API = """
namespace AscendC {
template <typename T> struct GlobalTensor { __aicore__ void SetGlobalBuffer(%s T*); };
template <typename T> __aicore__ void Abs(T* x) { vabs(x); }
__aicore__ inline void Unreadable() { only_bisheng_has_this(); }
}
#define GM_ADDR __gm__ uint8_t*
"""


def test_with_cann_address_spaces_are_real(tmp_path):
    headers = tmp_path / "cann/include"
    headers.mkdir(parents=True)
    (headers / "stub_fun.h").write_text('#include "stub_def.h"\nvoid vabs(__ubuf__ float* x);')
    (headers / "kernel_operator.h").write_text("#pragma once" + API % "__gm__")

    def check_abs(space):
        body = f"AscendC::Abs(({space} float*)(uint64_t)n); return x;"
        return check(tmp_path, "", body, "--cann", headers.parent, "--chips", "910B")

    assert check_abs("__ubuf__").returncode == 0
    assert "no matching function for call to 'vabs'" in check_abs("__gm__").stdout
    (headers / "kernel_operator.h").write_text("#pragma once" + API % "")
    result = check_abs("__ubuf__")
    assert result.returncode != 0 and "well enough to find a fault" in result.stdout
