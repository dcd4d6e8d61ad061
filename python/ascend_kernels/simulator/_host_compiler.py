"""How the host's C++ compiler is told to build a kernel for the simulator."""

from __future__ import annotations

import functools
import shlex
import subprocess

_FLAGS = (
    *("-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-fno-strict-aliasing", "-ffp-contract=off"),
    # The Ascend compiler rejects narrowing in braces, where g++ only warns.
    "-Werror=narrowing",
    # The simulator sees the scalar code that runs, each store through a pointer, and a full stack.
    *("-fsanitize-coverage=trace-pc,trace-cmp", "-fsanitize=kernel-address"),
    "-fstack-clash-protection",
    # The timing model walks the stack to learn which code is new to a core.
    *("-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-unroll-loops"),
)
_STORES_ONLY = ("asan-instrument-reads=0", "asan-instrumentation-with-call-threshold=0")
_GCC_FLAGS = tuple(f"--param={option}" for option in _STORES_ONLY)
_CLANG_FLAGS = (
    *(word for option in _STORES_ONLY for word in ("-mllvm", f"-{option}")),
    *("-mllvm", "-asan-stack=0", "-mllvm", "-asan-globals=0", "-mllvm", "-asan-instrument-byval=0"),
    # Otherwise it leaves out the comparison that ends a loop, and an endless loop altogether.
    *("-fsanitize-coverage=no-prune", "-fno-finite-loops"),
)


@functools.cache
def host_compiler(command: str) -> tuple[str, ...]:
    """`command`, which runs g++ or clang++, with the flags that every kernel needs."""
    words = shlex.split(command)
    version = subprocess.run([*words, "--version"], capture_output=True, check=False).stdout
    return (*words, *_FLAGS, *(_CLANG_FLAGS if b"clang" in version else _GCC_FLAGS))
