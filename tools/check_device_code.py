"""Compiles every kernel with clang's CUDA mode, which splits host from device as bisheng does.

It needs neither CUDA nor CANN. Given a CANN install, it reads Huawei's device-mode headers in
place of the simulator's, with `__gm__` and `__ubuf__` as real address spaces.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cann_device_mode
from cann_device_mode import with_plain_strings
from check_headers import CORES, open_cann
from device_rules import code_faults
from npu_build import ARCHITECTURES, ROOT
from plain_launches import rewritten

PRELUDES = ROOT / "tools/device_check"
CLANG = shlex.split(os.environ.get("CLANG", "clang++"))
DEVICE_PASS = [
    *("-x", "cuda", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_70", "--cuda-device-only"),
    "--cuda-path=/nonexistent",  # An installed CUDA would change what `<<<>>>` calls.
    *("-std=c++17", "-Wall", "-Werror", "-Wdouble-promotion"),
    *("-Xclang", "-fno-cuda-host-device-constexpr"),
    *(f"-I{ROOT}", f"-I{ROOT}/csrc/npu/include"),
]
API = ROOT / "csrc/simulator/include"
ON_SIMULATOR = [f"-isystem{API}", "-include", str(PRELUDES / "simulator.h")]


class Refused(Exception):
    """The message has the compiler's errors, or ours."""


def clang(*arguments: str, text: str = "") -> str:
    result = subprocess.run([*CLANG, *arguments], input=text, capture_output=True, text=True)
    if result.returncode:
        raise Refused(result.stderr)
    return result.stdout


def device_pass(chip: str) -> list[str]:
    chip_macros = [f"-D__NPU_ARCH__={ARCHITECTURES[chip]}", f"-D__CCE_AICORE__={CORES[chip][0]}"]
    return [*DEVICE_PASS, *chip_macros]


def check_on_simulator(chip: str, source: Path) -> str:
    output = ["-S", "-gline-tables-only", "-o", "-"]
    ir = clang(*device_pass(chip), *ON_SIMULATOR, *output, "-emit-llvm", str(source))
    target = ["--target=nvptx64-nvidia-cuda", "-march=sm_70"]
    faults, stack_bytes = code_faults(ir, clang(*target, *output, "-x", "ir", "-", text=ir), API)
    if faults:
        raise Refused("".join(f"error: {fault}\n" for fault in faults))
    return f"ok, stack {stack_bytes} bytes"


def check_on_cann(folders: list[Path], chip: str, source: Path) -> str:
    flags = [*device_pass(chip), *cann_device_mode.flags(chip), "-w"]
    headers = [*(f"-isystem{folder}" for folder in folders), "-include", str(PRELUDES / "cann.h")]
    text = with_plain_strings(clang(*flags, *headers, "-E", "-", text=rewritten(source)))
    try:
        clang(*flags, "-fsyntax-only", "-ferror-limit=0", "-", text=text)
    except Refused as refusal:
        if "generated when compiling" not in str(refusal):
            raise  # clang did not reach the end.
        if errors := cann_device_mode.errors_of_kernel(str(refusal), folders):
            raise Refused("".join(errors)) from None
    return "ok"


def sees_address_spaces(folders: list[Path], chip: str) -> bool:
    """Errors in Huawei's headers are passed over, so first make sure that they hide no fault."""
    try:
        check_on_cann(folders, chip, PRELUDES / "lost_address_space.asc")
    except Refused as refusal:
        return "lost_address_space.asc:8:" in str(refusal)
    return False


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="default: op_kernel/*/*.asc")
    parser.add_argument("--cann", help="the install root, as in ASCEND_HOME_PATH")
    parser.add_argument("--chips", nargs="+", choices=ARCHITECTURES, help="default: all")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    sources = arguments.sources or sorted(ROOT.glob("op_kernel/*/*.asc"))
    if not sources:
        parser.error("found no kernel sources")
    if not shutil.which(CLANG[0]):
        parser.error(f"found no {CLANG[0]}; install clang, or name it in CLANG")

    check: Callable[[str, Path], str] = check_on_simulator
    chips = arguments.chips or list(ARCHITECTURES)
    if arguments.cann:
        folders, chips = open_cann(parser, arguments, "stub_fun.h")
        stub_fun = next(filter(Path.exists, (folder / "stub_fun.h" for folder in folders)))
        (scratch / "intrinsics.h").write_text(cann_device_mode.intrinsics(stub_fun))
        folders = [scratch, *folders, Path(arguments.cann)]
        folders = [folder.resolve() for folder in folders]
        if not all(sees_address_spaces(folders, chip) for chip in chips):
            parser.error("clang cannot read this CANN's headers well enough to find a fault")
        check = partial(check_on_cann, folders)

    def passes(chip: str, source: Path) -> bool:
        try:
            print(f"{chip:5} {source.name}: {check(chip, source)}", flush=True)
        except Refused as errors:
            print(f"{errors}{chip:5} {source.name}: FAILED", flush=True)
            return False
        return True

    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = [pool.submit(passes, chip, path) for chip in chips for path in sources]
        return 0 if all([job.result() for job in jobs]) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
