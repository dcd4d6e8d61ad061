"""Where a model still modulates a LayerNorm or gates a residual with PyTorch's operators."""

import traceback
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

_MOVES = {"_to_copy", "clone", "_unsafe_view"}
_MARKS = {"native_layer_norm": "layer norm", "layer_norm": "layer norm", "rms_norm": "other norm"}
_MARKS |= dict.fromkeys(["rsqrt", "_fused_rms_norm", "add_rms_norm"], "other norm")


def _line():
    """The innermost line of Diffusers'. A rewritten forward keeps its original's line numbers."""
    frames = (it for it in traceback.walk_stack(None) if "diffusers" in it[0].f_code.co_filename)
    frame, number = next(frames)
    return f"{Path(frame.f_code.co_filename).name}:{number}"


class Unfused(TorchDispatchMode):
    """`found` has a kind and a line of source for each. It follows values, and reads no code."""

    def __init__(self):
        super().__init__()
        self.found = set()
        self._marks = WeakTensorKeyDictionary()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__.partition("_with_")[0].strip("_")
        tensors = [x for x in args if isinstance(x, torch.Tensor)]
        marks = [self._marks.get(x) for x in tensors]
        moves = func.is_view or func.overloadpacket.__name__ in _MOVES
        mark = marks[0] if moves else _MARKS.get(name)
        # Only what is learned counts. That leaves out masks and rotary tables.
        if len(tensors) > 1 and all(x.requires_grad for x in tensors):
            mark = self._arithmetic(name, tensors, marks, result) or mark
        for output in tree_leaves(result):
            if isinstance(output, torch.Tensor):
                self._marks[output] = mark
        return result

    def _arithmetic(self, name, tensors, marks, result):
        if name in ("mul", "addcmul"):
            if "layer norm" in marks[-2:]:
                self.found.add(("modulation", _line()))
            if {"layer norm", "other norm"} & set(marks[-2:]):
                return "other norm" if any(x.dim() == 1 for x in tensors) else "scaled"
        if name == "mul":
            return "product"
        is_gated = name == "addcmul" or (name == "add" and marks.count("product") == 1)
        if is_gated and tensors[marks[0] == "product" and name == "add"].shape == result.shape:
            self.found.add(("gate", _line()))
        return None
