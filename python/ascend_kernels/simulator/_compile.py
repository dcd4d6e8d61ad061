"""Compiles a user's Ascend C source against the simulator's headers."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ascend_kernels.simulator._errors import SimulatorError
from ascend_kernels.simulator._host_compiler import host_compiler
from ascend_kernels.simulator._kernel import Kernel

_CORE_VERSIONS = {2201: 220, 3510: 310, 2002: 200}


def _entry_table(entries: Sequence[str]) -> str:
    rows = "".join(f"  ascend_kernels::sim::EntryOf<&{entry}>::kEntry,\n" for entry in entries)
    return (
        '#include "ascend_sim/entry.h"\n'
        'extern "C" ASCEND_SIM_API const ascend_kernels::sim::Entry ascend_sim_entries[] = {\n'
        f"{rows}}};\n"
    )


def compile_kernels(
    source: str | os.PathLike[str],
    entries: Sequence[str],
    *,
    chip: str = "910B",
    auto_sync: bool = True,
    flags: Sequence[str] = (),
    vf_fusion: bool = True,
) -> dict[str, Kernel]:
    """Compile an Ascend C file for the simulator, with `$CXX` or else `c++`.

    Args:
        source: The file. It includes "kernel_operator.h", and has no `<<<>>>` launch.
        entries: Its `__global__` functions, as C++ names them: `["relu", "add<half>"]`.
        chip: "910B", "910B3", "910B4", "910B4-1", "A3", "950" or "310P".
        auto_sync: Whether the kernels rely on the Ascend compiler's `--cce-auto-sync`.
        flags: Further compiler arguments, such as `-I` and `-D`.
        vf_fusion: Whether to time the 950's calls as fused by `--cce-simd-vf-fusion`.

    Returns:
        A `Kernel` for each of `entries`.

    Raises:
        SimulatorError: With the compiler's messages, if the file does not compile for the chip.
    """
    from ascend_kernels import _simulator

    for name, value in (("entries", entries), ("flags", flags)):
        if isinstance(value, str):
            raise TypeError(f"compile_kernels: {name} must be a list of strings, got {value!r}")
    if not entries:
        raise ValueError("compile_kernels: entries must name at least one kernel, got none")
    path = Path(source).resolve(strict=True)
    architecture = _simulator.architecture(chip)
    package = Path(_simulator.__file__).parent
    with tempfile.TemporaryDirectory(prefix="ascend_kernels_") as folder:
        library = str(Path(folder, "kernels.so"))
        command = [
            *host_compiler(os.environ.get("CXX", "c++")),
            f"-D__NPU_ARCH__={architecture}",
            f"-D__CCE_AICORE__={_CORE_VERSIONS[architecture]}",
            f"-I{package / 'include'}",
            *flags,
            *("-include", str(path), "-x", "c++", "-", "-x", "none"),
            *(str(package / "libascend_simulator.so"), "-o", library),
        ]
        compiled = subprocess.run(
            command,
            input=_entry_table(entries),
            capture_output=True,
            encoding="utf-8",
            errors="replace",  # Messages quote the source, whatever its encoding.
            check=False,
        )
        if compiled.returncode != 0:
            raise SimulatorError(f"{path} does not compile for the {chip}:\n{compiled.stderr}")
        return {
            entry: Kernel(entry, chip, auto_sync, _simulator.load_entry(library, index), vf_fusion)
            for index, entry in enumerate(entries)
        }
