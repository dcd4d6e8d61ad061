#!/usr/bin/env python3
"""Stands in for the Ascend compiler, and logs each command to commands.jsonl in its install.

With STAND_IN_SIMULATOR set to the folder of libascend_simulator.so, it really compiles, with g++
and the simulator's headers. Otherwise it only creates the output file.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from plain_launches import rewritten

CANN = Path(__file__).resolve().parent
CORES = {"2201": 220, "3510": 310, "2002": 200}


def compile_for_simulator(arguments, output, simulator):
    (flag,) = [argument for argument in arguments if argument.startswith("--npu-arch=")]
    arch = flag.removeprefix("--npu-arch=dav-")
    (source,) = [argument for argument in arguments if argument.endswith(".asc")]
    # Before the preprocessor, so a launch in a macro or a header does not compile.
    plain = output.with_suffix(".cpp")
    plain.write_text(rewritten(Path(source)))
    for_bisheng = (flag, source, "-mllvm", "-cce-aicore-jump-expand=true")
    command = [
        *shlex.split(os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER", "")),
        *("g++", f"-D__NPU_ARCH__={arch}", f"-D__CCE_AICORE__={CORES[arch]}", plain),
        *(argument for argument in arguments if argument not in for_bisheng),
        *(f"-I{simulator}/include", f"-I{CANN}/include", "-include", "stand_in_launch.h"),
        # Unoptimised, since the simulator's library does the heavy work.
        *("-O0", "-fno-strict-aliasing", "-fno-gnu-unique"),
    ]
    subprocess.run(command, check=True)


def link_to_simulator(arguments, simulator):
    runtime = [f"-L{CANN}/lib64", "-lascendc_runtime", f"-L{simulator}", "-lascend_simulator"]
    subprocess.run(["g++", *arguments, *runtime, "-Wl,--no-undefined"], check=True)


def main(arguments):
    with open(CANN / "commands.jsonl", "a") as log:
        log.write(json.dumps(arguments) + "\n")
    if "-c" in arguments and arguments[0].startswith("-"):
        names = ("CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
        (CANN / "variables.json").write_text(json.dumps({n: os.environ.get(n, "") for n in names}))
    if complaint := os.environ.get("STAND_IN_COMPLAINT"):
        sys.exit(complaint)
    output = Path(arguments[arguments.index("-o") + 1])
    if not (simulator := os.environ.get("STAND_IN_SIMULATOR")):
        output.touch()
    elif "-c" in arguments:
        compile_for_simulator(arguments, output, simulator)
    else:
        link_to_simulator(arguments, simulator)


if __name__ == "__main__":
    main(sys.argv[1:])
