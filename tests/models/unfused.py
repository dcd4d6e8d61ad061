"""Where a model still modulates a LayerNorm or gates a residual with PyTorch's operators."""

import traceback
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

_MOVES = {"_to_copy", "clone", "_unsafe_view", "index", "index_select", "cat"}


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
        name = func.overloadpacket.__name__
        tensors = [x for x in args if isinstance(x, torch.Tensor)]
        marks = [self._marks.get(x) for x in tensors]
        mark = None
        if func.is_view or name in _MOVES:
            mark = next(iter(marks), None)
        elif "layer_norm" in name:
            mark = "normed"
        elif name == "add" and len(tensors) == 1:
            mark = "scale"  # 1 + scale. What is added to a product with this is a shift.
        # Only what is learned counts. That leaves out masks and rotary tables.
        elif len(tensors) > 1 and all(x.requires_grad for x in tensors):
            mark = self._arithmetic(name.removesuffix("_"), tensors, marks, result)
        for output in tree_leaves(result):
            if isinstance(output, torch.Tensor):
                self._marks[output] = mark
        return result

    def _arithmetic(self, name, tensors, marks, result):
        if name in ("mul", "addcmul") and "normed" in marks[-2:]:
            self.found.add(("modulation", _line()))
        elif name == "mul" and "scale" not in marks and min(x.dim() for x in tensors) > 1:
            return "product"
        elif name == "addcmul" and "scale" not in marks and tensors[0].shape == result.shape:
            self.found.add(("gate", _line()))
        elif name == "add" and marks.count("product") == 1:
            residual = tensors[marks[0] == "product"]
            if residual.shape == result.shape:
                self.found.add(("gate", _line()))
        return None
