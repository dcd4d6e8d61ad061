"""A copy of the forward that TRL gives a model, which calls our head.

The copy is TRL's own source, compiled so that two of its globals are variables of its closure.
Every other global stays TRL's, and TRL's module is not written.
"""

from __future__ import annotations

import ast
import functools
import linecache
from types import CellType, CodeType, FunctionType
from typing import Any

import torch
from torch import Tensor

from ... import _private
from ..._torch.context import is_capturing
from .head import chunked_logprobs
from .probe import difference_from

_MAKER, _FORWARD = "add_fused_lm_head", "_fused_forward"
_HEAD, _HAS_KERNELS = "_ChunkedLogProbFunction", "_use_triton"


class Unknown(Exception):
    """The code is not what we know. The message is the reason for the report."""


def is_partitioned(weight: Any) -> bool:
    """DeepSpeed's ZeRO-3 frees such a weight after forward, and only TRL gathers it again."""
    return hasattr(weight, "ds_status")


class Head:
    """Stands for both globals, in the copy of `original`. Switched off, it is TRL's."""

    def __init__(self, original: FunctionType) -> None:
        self.original, self._globals = original, original.__globals__
        self.is_on = True

    def apply(self, hidden: Tensor, weight: Tensor, *rest: Any) -> Any:
        *_, support_ids, score_ids, _ = rest
        is_ours = self.is_on and support_ids is None and score_ids is None
        # On a GPU, TRL has fused kernels and we have only torch's formulas.
        if not is_ours or is_partitioned(weight) or self._globals[_HAS_KERNELS](hidden.device):
            return self._globals[_HEAD].apply(hidden, weight, *rest)
        return chunked_logprobs(hidden, weight, *rest)

    def skips_masked(self, device: torch.device) -> Any:
        return (self.is_on and _can_wait_for(device)) or self._globals[_HAS_KERNELS](device)


def _can_wait_for(device: torch.device) -> bool:
    """To skip masked tokens TRL must count them, and a graph's shapes cannot follow that count."""
    if device.type not in ("cpu", "npu") or torch.compiler.is_compiling() or _private.is_faking():
        return False
    return not is_capturing(device)


def is_trls(function: Any) -> bool:
    """Whether TRL reaches a head of its own by this forward. Our copy counts too."""
    # Its `__module__` would not tell, since TRL copies that from the model's forward.
    space = function.__globals__ if type(function) is FunctionType else {}
    is_from_trl = str(space.get("__name__")).startswith("trl.")
    return is_from_trl and "fused_lm_head" in function.__code__.co_varnames


def head_of(function: FunctionType) -> Head | None:
    """None for TRL's own function."""
    cell = _cells(function).get(_HEAD)
    return cell.cell_contents if cell and type(cell.cell_contents) is Head else None


def with_our_head(original: FunctionType) -> FunctionType:
    space = original.__globals__
    if original.__code__.co_name != _FORWARD or not {_HEAD, _HAS_KERNELS} <= space.keys():
        raise Unknown(f"this TRL has no {_FORWARD} that calls {_HEAD} and {_HAS_KERNELS}")
    if difference := difference_from(space[_HEAD]):
        raise Unknown(f"this TRL's {_HEAD} {difference}")
    code, head = _recompiled(original.__code__), Head(original)
    cells = _cells(original) | {_HEAD: CellType(head), _HAS_KERNELS: CellType(head.skips_masked)}
    return copy_of(original, code, [cells[name] for name in code.co_freevars])


def copy_of(function: FunctionType, code: CodeType, cells: list[CellType]) -> FunctionType:
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    for name in functools.WRAPPER_ASSIGNMENTS:
        setattr(copy, name, getattr(function, name))
    vars(copy).update(vars(function))
    return copy


def _cells(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


@functools.cache
def _recompiled(code: CodeType) -> CodeType:
    tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    if _forward_in(tree, code.co_filename) != code:
        raise Unknown(f"the source of TRL's {_FORWARD} is missing, or is not what runs")
    maker = next(it for it in tree.body if isinstance(it, ast.FunctionDef) and it.name == _MAKER)
    if not _uses_them_as_known(maker):
        raise Unknown(f"this TRL's {_FORWARD} uses {_HEAD} or {_HAS_KERNELS} in a new way")
    maker.args.kwonlyargs += [ast.arg(_HEAD), ast.arg(_HAS_KERNELS)]
    maker.args.kw_defaults += [None, None]
    return _forward_in(ast.fix_missing_locations(tree), code.co_filename)  # type: ignore[no-any-return]


def _forward_in(module: ast.Module, filename: str) -> Any:
    """The whole module is compiled, because its imports affect a function's bytecode."""
    code = compile(module, filename, "exec", dont_inherit=True)
    for name in (_MAKER, _FORWARD):
        inner = {it.co_name: it for it in code.co_consts if type(it) is CodeType}
        if name not in inner:
            return None
        code = inner[name]
    return code


def _uses_them_as_known(maker: ast.FunctionDef) -> bool:
    """One call gives the head every argument in order, and one chooses whether to skip tokens."""
    nodes = list(ast.walk(maker))
    uses = [it for it in nodes if isinstance(it, ast.Name) and it.id in (_HEAD, _HAS_KERNELS)]
    calls = [
        (len(it.args), it.keywords)
        for it in nodes
        if isinstance(it, ast.Call) and ast.unparse(it.func) == f"{_HEAD}.apply"
    ]
    choices = [ast.unparse(it) for it in nodes if isinstance(it, ast.Assign)]
    return (
        len(uses) == 2
        and calls == [(chunked_logprobs.__code__.co_argcount, [])]
        and f"compact = {_HAS_KERNELS}(hidden_states.device)" in choices
    )
