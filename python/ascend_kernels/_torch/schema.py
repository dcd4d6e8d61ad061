"""What registration needs of an operator's schema, as plain values that Dynamo can read."""

import torch


class Schema:
    """The first parameter is a tensor, and none is a list or keyword-only."""

    def __init__(self, text: str) -> None:
        parsed, any_tensor = torch.parse_schema(text), torch.OptionalType.ofTensor()
        arguments = dict(enumerate(parsed.arguments))
        self.name: str = parsed.name
        self.names: tuple[str, ...] = tuple(it.name for it in arguments.values())
        self.defaults = tuple(it.default_value for it in arguments.values())
        self.tensors = tuple(i for i, it in arguments.items() if it.type.isSubtypeOf(any_tensor))
        self.options = tuple(i for i in arguments if i not in self.tensors)
        # For each parameter, its index in a list of the tensors and then the options.
        self.places = tuple(map((self.tensors + self.options).index, arguments))
        self.written = tuple(
            i for i, it in arguments.items() if it.alias_info and it.alias_info.is_write
        )
        self.outputs = len(parsed.returns)
