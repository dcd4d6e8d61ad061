"""Where a draw's seed and Philox offset come from."""

import operator
import os
import threading
from collections.abc import Mapping
from typing import TypeGuard

import torch
from torch import Tensor

from .._backends import npu
from .._torch.context import is_capturing

_STATE_VERSION = 1
BAD_OFFSETS = "the offsets of RowGenerators must be multiples of 4"
_lock = threading.RLock()
# A fork waits for the draw in progress, or the child would inherit a lock that nobody releases.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def _read(state: Tensor) -> tuple[int, int]:
    seed, offset = state.tolist()
    return seed % 2**64, offset % 2**64


def new_state(seed: int, offset: int) -> Tensor:
    """A seed and an offset as two int64 on the CPU, where reading them waits for no device."""
    if not -(2**63) <= seed < 2**64:
        raise ValueError(f"PhiloxGenerator: seed must fit in 64 bits, got {seed}")
    if not 0 <= offset < 2**64 or offset % 4:
        raise ValueError(
            f"PhiloxGenerator: offset must be a multiple of 4 from 0 to 2**64 - 4, got {offset}"
        )
    with torch.inference_mode(False):  # or it could never advance outside inference mode
        return torch.tensor([signed(seed), signed(offset)], dtype=torch.int64, device="cpu")


def check_saved(owner: str, state: object, current: int, *fields: str) -> None:
    """Checks the version and the fields of a saved state. Versions count from 1."""
    if isinstance(state, Mapping) and (version := state.get("version", current)) != current:
        is_later = isinstance(version, int) and version > current
        advice = "upgrade ascend-kernels" if is_later else "no release wrote that, so it is damaged"
        raise ValueError(
            f"{owner}: this release reads state of version {current}, "
            f"got version {version!r}; {advice}"
        )
    if not isinstance(state, Mapping) or not {"version", *fields} <= state.keys():
        raise ValueError(f"{owner}: state must come from get_state(), got {state!r}")


def _restored(state: Mapping[str, int]) -> Tensor:
    check_saved("PhiloxGenerator", state, _STATE_VERSION, "seed", "offset")
    return new_state(operator.index(state["seed"]), operator.index(state["offset"]))


class PhiloxGenerator:
    """The stream of a CUDA `torch.Generator` with this seed and offset, for any device.

    >>> generator = PhiloxGenerator(1234)
    >>> noise = ascend_kernels.exponential_(torch.empty(1000), generator=generator)
    >>> generator.offset
    4
    """

    __module__ = "ascend_kernels"  # a pickle records this, so it must be the public name

    def __init__(self, seed: int, offset: int = 0) -> None:
        # A tensor, so that a compiled graph advances it without being specialised on its value.
        self._state = new_state(operator.index(seed), operator.index(offset))

    @property
    def offset(self) -> int:
        """How far the stream has advanced: CUDA's `Generator.get_offset()`."""
        return _read(self._state)[1]

    @offset.setter
    def offset(self, offset: int) -> None:
        self._state.copy_(new_state(_read(self._state)[0], operator.index(offset)))

    def get_state(self) -> dict[str, int]:
        """Plain integers that any checkpoint can hold, and that every later release will read."""
        seed, offset = _read(self._state)
        return {"version": _STATE_VERSION, "seed": seed, "offset": offset}

    def set_state(self, state: Mapping[str, int]) -> None:
        """Resumes the stream exactly where `get_state` was called."""
        # In place, because a checkpoint knows a generator by this tensor.
        self._state.copy_(_restored(state))

    __getstate__ = get_state

    def __setstate__(self, state: Mapping[str, int]) -> None:
        self._state = _restored(state)

    def __repr__(self) -> str:
        seed, offset = _read(self._state)
        return f"PhiloxGenerator(seed={seed}, offset={offset})"


torch.serialization.add_safe_globals([PhiloxGenerator])


# The state of one of our generators, a torch generator, or None for the device's default one.
Source = Tensor | torch.Generator | None


def is_per_row(source: Source) -> TypeGuard[Tensor]:
    """Whether this is the state of RowGenerators, which the device itself reads and advances."""
    return isinstance(source, Tensor) and source.dim() == 2


def check_source(source: Source, device: torch.device, name: str = "exponential_") -> None:
    """Raises if `source` cannot serve a draw on `device` now."""
    if is_per_row(source):
        if source.is_cpu and any(offset % 4 for offset in source.tolist()[1]):
            raise ValueError(f"{name}: {BAD_OFFSETS}, got {source.tolist()[1]}")
        return
    if is_capturing(device):
        raise RuntimeError(
            f"{name}: cannot draw under graph capture, because every replay would repeat "
            "the same numbers. Draw outside the graph, or pass RowGenerators."
        )
    if isinstance(source, Tensor):
        if (offset := _read(source)[1]) % 4:
            raise ValueError(f"{name}: the offset must be a multiple of 4, got {offset}")
    elif source is not None and source.device.type not in (device.type, "cpu"):
        raise ValueError(
            f"{name}: generator must be on the CPU or on the device of x, {device}, "
            f"got {source.device}"
        )


def reserve(
    source: Source, device: torch.device, advance: int, name: str = "exponential_"
) -> tuple[int, int]:
    """Advances `source` for a draw on `device`, and returns the seed and offset that it had."""
    check_source(source, device, name)
    if isinstance(source, Tensor):
        with _lock:
            seed, offset = _read(source)
            source.numpy()[1] = signed(offset + advance)  # a third of the cost of indexing
        return seed, offset
    kind = (device if source is None else source.device).type
    if kind == "npu":
        return npu.reserve_philox(source, device, advance)
    with _lock:
        if kind == "cuda":
            generator = source or torch.cuda.default_generators[device.index]
            offset = generator.get_offset()
            generator.set_offset((offset + advance) % 2**64)
            return generator.initial_seed(), offset
        # The CPU's generator has no offset. Taking a new seed from it keeps all the state there,
        # where manual_seed, fork_rng and activation checkpointing look for it.
        drawn = torch.empty(size=(), dtype=torch.int64, device="cpu")
        return int(drawn.random_(generator=source if kind == "cpu" else None)), 0
