"""What each module of a model runs, seen from the dispatcher, with no help from `patch`."""

import re
import sys
import traceback
from collections import Counter, defaultdict

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

_MARKS = {
    **dict.fromkeys(["silu", "gelu", "relu"], "activated"),
    **dict.fromkeys(["cos", "sin", "polar"], "table"),
    **dict.fromkeys(["clamp", "clamp_max"], "clamped"),
    "neg": "negated",
    "sub": "centred",
}
_MOVES = {"_to_copy", "clone", "_unsafe_view", "repeat_interleave", "repeat", "index"}


class Watch(TorchDispatchMode):
    """`ours` counts each module's calls of our operators. `eager` has the kinds that it still
    computes with PyTorch's, and `ran` is every module that computed anything."""

    def __init__(self, model):
        super().__init__()
        self.ours, self.eager, self.ran = defaultdict(Counter), defaultdict(set), set()
        self.operators = Counter()
        self._names = {id(module): name for name, module in model.named_modules()}
        self._marks = WeakTensorKeyDictionary()

    def _modules(self):
        """Innermost first. Hooks would tell us too, but they change what `patch` may fuse."""
        frame, found = sys._getframe(), []
        while frame := frame.f_back:
            if frame.f_code.co_varnames[:1] == ("self",):
                found.append(self._names.get(id(frame.f_locals.get("self"))))
        return [name for name in dict.fromkeys(found) if name is not None] or [""]

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        name, modules = func.overloadpacket.__name__, self._modules()
        name = re.sub(r"_(.*)_with_(rstd|statistics)", r"\1", name)  # the forms that training runs
        self.ran.update(modules)
        self.operators[name] += 1
        if name == "nll_loss_forward":
            self.eager[modules[0]].add("loss")
        if name.startswith("_token_scores") or name.startswith("_linear"):
            self.ours[modules[0]][_loss_operator()] += 1
        elif func.namespace == "ascend":
            for module in modules[: 2 if name == "add_rms_norm" else 1]:
                self.ours[module][name] += 1
        if func.namespace == "ascend":
            return result
        tensors = [x for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        marks = [self._marks.get(x) for x in tensors]
        if kind := _kind(name, args, tensors, marks):
            self.eager[modules[0]].add(kind)
        if mark := _mark(func, name, args, tensors, marks):
            for output in tree_leaves(result):
                self._marks[output] = mark
        return result


def _loss_operator():
    """The two losses are made of the same private operators, so only the stack tells them apart."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
    return "linear_cross_entropy" if "_linear_cross_entropy" in callers else "cross_entropy"


def _mark(func, name, args, tensors, marks):
    if name == "pow" and isinstance(args[1], int | float) and args[1] == 2:
        return "squared" if marks[0] != "centred" else None
    if name == "sigmoid" and marks == ["clamped"]:
        return "share"
    if func.is_view or name in _MOVES or (name == "mul" and len(tensors) == 1):
        return marks[0]
    if name in ("cat", "stack") and set(marks) == {"table"}:
        return "table"
    return _MARKS.get(name)


def _kind(name, args, tensors, marks):
    if name == "mean" and marks == ["squared"]:
        return "norm"
    if name in ("cat", "stack") and marks[0] == "negated" and tensors[0].requires_grad:
        return "rotary"
    if name == "mul" and len(tensors) == 2:
        if "activated" in marks and tensors[0].shape == tensors[1].shape:
            return "mlp" if tensors[0] is not tensors[1] else None
        if set(marks) == {"clamped", "share"}:
            return "mlp"
        if marks.count("table") == 1 and tensors[1 - marks.index("table")].dim() > 2:
            return "rotary"
    return None
