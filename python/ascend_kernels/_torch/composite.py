"""An operator that is a Python function of other operators."""

import warnings
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from .. import _private
from .._tensors.checks import check_storage
from .context import compiles_inline, exports_to_onnx, is_plain
from .entry import Entry

_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Composite(Generic[_Result]):
    """`body(*args)` checks the schema's arguments, and calls other operators on them.

    It has no kernel and no rules. Autograd, vmap, DTensor and the compilers see what it calls.
    `torch.export` keeps it as one node until the program is decomposed.
    """

    def __init__(self, schema: str, body: Callable[..., _Result]) -> None:
        entry = self._entry = Entry(schema)
        self._overload, self._body = entry.overload, body
        # Without the second key, vmap would call it once for each sample.
        for key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
            entry.register(key, self._run)
        # In inference mode, a DTensor gets the call before PyTorch has taken it apart.
        entry.sharding = body

    def __call__(self, *args: Any) -> _Result:
        result: _Result
        if not torch.compiler.is_dynamo_compiling():
            result = self._call_eagerly(args)
        elif compiles_inline(args[0]):
            result = self._body(*args)
        else:
            result = self._overload(*args)
        return result

    def public(self, function: _Function) -> _Function:
        """Decorates the function that has the schema's arguments, so that TorchScript knows it."""
        _private.scripted_as_operator(function, f"ascend::{self._entry.name}")
        return function

    def _run(self, *args: Any) -> _Result:
        check_storage(self._entry.name, args)  # An inner operator would give its own name.
        return self._body(*args)

    @_private.never_compiled
    def _call_eagerly(self, args: tuple[Any, ...]) -> Any:
        self._entry.refuse_nested(args)
        if self._entry.can_skip_dispatcher() and all(
            is_plain(x) for x in args if isinstance(x, Tensor)
        ):
            return self._run(*args)
        if _private.is_jit_tracing() and exports_to_onnx():
            # Our checks read traced sizes, but nothing that they decide goes into the graph.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
                return self._body(*args)
        return self._overload(*args)
