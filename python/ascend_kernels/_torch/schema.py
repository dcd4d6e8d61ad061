"""An operator's schema string, taken apart."""

import ast
from typing import Any, NamedTuple


class Parameter(NamedTuple):
    type: str
    name: str
    default: Any


class Schema:
    """The first parameter is a tensor, and none is a list or keyword-only."""

    def __init__(self, text: str) -> None:
        head, _, returns = text.partition(") -> ")
        self.name, _, parameters = head.partition("(")
        self.parameters = tuple(map(_parse, parameters.split(", ")))
        self.names = tuple(parameter.name for parameter in self.parameters)
        self.tensors = tuple(i for i, p in enumerate(self.parameters) if "Tensor" in p.type)
        self.options = tuple(i for i in range(len(self.parameters)) if i not in self.tensors)
        # For each parameter, its index in a list of the tensors and then the options.
        self.places = tuple(map((self.tensors + self.options).index, range(len(self.parameters))))
        self.written = tuple(i for i, p in enumerate(self.parameters) if "!" in p.type)
        self.outputs = returns.count("Tensor")


def _parse(text: str) -> Parameter:
    declaration, _, default = text.partition("=")
    kind, name = declaration.split()
    return Parameter(kind, name, ast.literal_eval(default or "None"))
