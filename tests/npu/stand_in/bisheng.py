#!/usr/bin/env python3
"""Stands in for the Ascend compiler, and logs each command to commands.jsonl in its install.

With STAND_IN_SIMULATOR set to the folder of libascend_simulator.so, it really compiles, with g++
and the simulator's headers. Otherwise it only creates the output file.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

CANN = Path(__file__).resolve().parent
CORES = {"2201": 220, "3510": 310, "2002": 200}


def compile_for_simulator(arguments, output, simulator):
    (flag,) = [argument for argument in arguments if argument.startswith("--npu-arch=")]
    arch = flag.removeprefix("--npu-arch=dav-")
    preprocess = [
        *("g++", "-E", "-x", "c++", f"-D__NPU_ARCH__={arch}", f"-D__CCE_AICORE__={CORES[arch]}"),
        *(argument for argument in arguments if argument != flag),
        *(f"-I{simulator}/include", f"-I{CANN}/include", "-include", "stand_in_launch.h"),
    ]
    subprocess.run(preprocess, check=True)
    source = re.sub(r"<<<(.*?)>>>", r" << ::stand_in::Configure(\1)", output.read_text())
    # Unoptimised, since the simulator's library does the heavy work.
    flags = ["-std=c++17", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique"]
    build = ["g++", *flags, "-c", "-x", "c++-cpp-output", "-", "-o", output]
    subprocess.run(build, input=source, text=True, check=True)


def link_to_simulator(arguments, simulator):
    runtime = [f"-L{CANN}/lib64", "-lascendc_runtime", f"-L{simulator}", "-lascend_simulator"]
    subprocess.run(["g++", *arguments, *runtime, "-Wl,--no-undefined"], check=True)


def main(arguments):
    with open(CANN / "commands.jsonl", "a") as log:
        log.write(json.dumps(arguments) + "\n")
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
