"""Where a draw's seed and Philox offset come from."""

import operator
import threading
from collections.abc import Mapping

import torch
from torch import Tensor

from . import _npu_backend

_STATE_VERSION = 1
_lock = threading.Lock()


def _signed(value: int) -> int:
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
        return torch.tensor([_signed(seed), _signed(offset)], dtype=torch.int64, device="cpu")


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
        self._state = new_state(_read(self._state)[0], operator.index(offset))

    def get_state(self) -> dict[str, int]:
        """Plain integers that any checkpoint can hold, and that every later release will read."""
        seed, offset = _read(self._state)
        return {"version": _STATE_VERSION, "seed": seed, "offset": offset}

    def set_state(self, state: Mapping[str, int]) -> None:
        """Resumes the stream exactly where `get_state` was called."""
        if isinstance(state, Mapping) and state.get("version", _STATE_VERSION) != _STATE_VERSION:
            raise ValueError(
                f"PhiloxGenerator: this release reads state of version {_STATE_VERSION}, "
                f"got version {state['version']!r}; upgrade ascend-kernels"
            )
        if not isinstance(state, Mapping) or not {"version", "seed", "offset"} <= state.keys():
            raise ValueError(f"PhiloxGenerator: state must come from get_state(), got {state!r}")
        self._state = new_state(operator.index(state["seed"]), operator.index(state["offset"]))

    __getstate__ = get_state
    __setstate__ = set_state

    def __repr__(self) -> str:
        seed, offset = _read(self._state)
        return f"PhiloxGenerator(seed={seed}, offset={offset})"


torch.serialization.add_safe_globals([PhiloxGenerator])


def refuse_graph_capture(device: torch.device) -> None:
    """A captured graph would replay one seed and offset for ever."""
    kind = device.type
    if kind == "npu":
        _npu_backend.refuse_graph_capture(device)
    elif kind == "cuda" and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("exponential_: cannot draw during graph capture, where its seed freezes")


def reserve_from_state(state: Tensor, advance: int) -> tuple[int, int]:
    """Advances a PhiloxGenerator's state, and returns the seed and offset that it had."""
    with _lock:
        seed, offset = _read(state)
        if offset % 4:
            raise ValueError(f"exponential_: the offset must be a multiple of 4, got {offset}")
        state[1] = _signed(offset + advance)
    return seed, offset


def reserve_from_torch(
    generator: torch.Generator | None, device: torch.device, advance: int
) -> tuple[int, int]:
    """A seed and offset from a torch generator, by default that of `device`."""
    source = (device if generator is None else generator.device).type
    if generator is not None and source not in (device.type, "cpu"):
        raise ValueError(
            f"exponential_: generator must be on the CPU or on the device of x, {device}, "
            f"got {generator.device}"
        )
    if source == "npu":
        return _npu_backend.reserve_philox(generator, device, advance)
    if source == "cuda":
        generator = generator or torch.cuda.default_generators[device.index]
        with _lock:
            offset = generator.get_offset()
            generator.set_offset((offset + advance) % 2**64)
        return generator.initial_seed(), offset
    # The CPU's generator has no offset. Taking a new seed from it keeps all the state there, where
    # manual_seed, fork_rng and activation checkpointing look for it.
    generator = generator if source == "cpu" else None
    seed = torch.empty(size=(), dtype=torch.int64, device="cpu").random_(generator=generator)
    return seed.tolist(), 0  # type: ignore[return-value]
