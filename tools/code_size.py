"""Estimates the instructions of each file's largest kernel, with all its own functions inlined.

clang compiles the device code for AArch64, whose instructions have 32 bits like an AI Core's. Each
call of the Ascend C API stays a call, which with its arguments stands for what it would become.
"""

import argparse
import re
from pathlib import Path

from check_device_code import ON_SIMULATOR, clang, device_pass
from npu_build import ARCHITECTURES, ROOT

_DEFINITION = re.compile(r"(?m)^define [^@\n]*@(\w+)\(.*(?= #\d+)")
# Mangled names in the simulator's API. Its tensors only hold addresses, so they are inlined.
_API = re.compile(r"_ZN14ascend_kernels3sim|_ZN7AscendC(?!\d+(Local|Global)Tensor)")
_FOR_ARM = ["--target=aarch64-linux-gnu", "-O3", "-fno-vectorize", "-fno-slp-vectorize", "-w"]


def _with_inlining(definition: re.Match[str]) -> str:
    return definition[0] + (" noinline optnone" if _API.match(definition[1]) else " alwaysinline")


def largest_entry(chip: str, source: Path) -> int:
    unoptimised = ["-O3", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", "-"]
    ir = clang(*device_pass(chip), *ON_SIMULATOR, *unoptimised, str(source))
    entries = re.findall(r'@(\w+), !"kernel"', ir)
    ir = re.sub(r'(?m)^target .*|"target-\w+"="[^"]*"|\b(noinline|alwaysinline)\b', "", ir)
    ir = _DEFINITION.sub(_with_inlining, ir)
    assembly = clang(*_FOR_ARM, "-S", "-o", "-", "-x", "ir", "-", text=ir)
    bodies = dict(re.findall(r"(?ms)^(\w+):(.*?)^\.Lfunc_end", assembly))
    return max(len(re.findall(r"(?m)^\t[a-z]", bodies[entry])) for entry in entries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="default: op_kernel/*/*.asc")
    parser.add_argument("--chips", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    arguments = parser.parse_args()
    for chip in arguments.chips:
        for source in arguments.sources or sorted(ROOT.glob("op_kernel/*/*.asc")):
            print(f"{chip:5} {source.name}: {largest_entry(chip, source)} instructions", flush=True)


if __name__ == "__main__":
    main()
