"""The processor, and a process in which every contender is held to one instruction set."""

from __future__ import annotations

import multiprocessing
import os
import platform
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import torch

# Each library reads its variable once, as it loads.
VARIABLES = {
    "avx512": {},
    "avx2": {
        "ASCEND_KERNELS_CPU_ISA": "avx2",
        "ATEN_CPU_CAPABILITY": "avx2",  # Inductor follows it too.
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    },
    "other": {},
}
_CACHES = Path(__file__).parents[2] / "build" / "inductor"


def instruction_sets() -> list[str]:
    """Those to measure here, the widest first."""
    widest = torch.backends.cpu.get_cpu_capability()
    return {"AVX512": ["avx512", "avx2"], "AVX2": ["avx2"]}.get(widest, ["other"])


@contextmanager
def held_to(instruction_set: str) -> Iterator[ProcessPoolExecutor]:
    # From a shared cache, Inductor would step through AVX2 vectors at AVX-512's width.
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(_CACHES / instruction_set)}
    with (
        mock.patch.dict(os.environ, VARIABLES[instruction_set] | cache),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        yield process


def processor() -> str:
    models: list[str] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (*models, platform.machine())[0]


def hardware(threads: int) -> str:
    model, vectors = processor(), torch.backends.cpu.get_cpu_capability()
    count = f"{threads} threads" if threads > 1 else "1 thread"
    return f"Measured on {model} ({vectors}, {count}), torch {torch.__version__}."
