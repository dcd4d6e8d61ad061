"""The scores of each token, from hidden states. Backward makes the logits again."""

from collections.abc import Sequence
from typing import Any, NoReturn

from torch import Tensor

from .._tensors.precision import wide_dtype
from .._torch.autograd import Derivative
from .._torch.loop import Loop
from .linear_chunks import HEAD_OPTIONS, HEAD_TENSORS, Head, Rows
from .linear_gradients import GRADIENT_DTYPES, Gradients, new_gradients
from .token_scores import OUTPUTS, WITH_GRADIENT

# The operator gives all of these. Those that its form lacks are empty.
NAMES = OUTPUTS["_in_full"]
DIFFERENTIABLE = (0, 1, 3)  # Where hidden, weight and bias are among the head's tensors.


def refuse_second_derivative(*args: Any) -> NoReturn:
    raise RuntimeError(
        "linear_cross_entropy, linear_logprobs: there is no second derivative. For one, call "
        "cross_entropy or token_logprobs on the result of F.linear"
    )


def _infer(hidden: Tensor, weight: Tensor, tokens: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    form, dtype = rest[2:4]
    return tuple(
        hidden.new_empty(tokens.shape if name in OUTPUTS[form] else 0, dtype=wide_dtype(dtype))
        for name in NAMES
    )


def _run(*args: Any) -> tuple[Tensor, ...]:
    head, form = Head(*args[:5], *args[6:]), args[5]
    outputs = tuple(x.zero_() for x in _infer(*args))
    for rows in head.chunks(trains_weight=False):
        for name, values in head.score(form, head.logits(head.states(rows)), rows).items():
            outputs[NAMES.index(name)].view(-1, 1)[rows] = values
    return outputs


def _backward(needed: Sequence[bool], *args: Any) -> tuple[Tensor | None, ...]:
    grads, (peak, total, entropy), tensors, options = args[:3], args[3:6], args[6:11], args[12:]
    dtypes = [tensors[index].dtype if needed[index] else None for index in DIFFERENTIABLE]
    of_rows = peak, total, None if grads[1] is None else entropy, *grads
    found = _SCORES_GRAD(*tensors, *of_rows, *dtypes, *options)
    hidden, weight, bias = [None if it is None else x for x, it in zip(found, dtypes, strict=True)]
    return hidden, weight, None, bias, None


LINEAR_SCORES = Loop(
    f"_linear_scores({HEAD_TENSORS}, str form, {HEAD_OPTIONS})"
    f" -> ({', '.join(['Tensor'] * len(NAMES))})",
    run=_run,
    infer=_infer,
    derivative=Derivative(save=lambda out, *args: (*out[1:4], *args[:5]), backward=_backward),
    without_gradient=tuple(i for i, name in enumerate(NAMES) if name not in WITH_GRADIENT),
)


def _infer_grad(hidden: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    of_hidden, of_weight, of_bias, dtype = rest[9:13]
    found = new_gradients(hidden, weight, (of_hidden, of_weight, of_bias), dtype)
    return found if of_hidden is None else (hidden.new_empty(hidden.shape), *found[1:])


def _run_grad(*args: Any) -> tuple[Tensor, ...]:
    head, dtypes = Head(*args[:5], *args[14:]), args[11:14]
    of_rows = [None if x is None else x.reshape(-1, 1) for x in args[5:11]]
    chunks = head.chunks(trains_weight=dtypes[1] is not None)
    gradients = Gradients(head, len(chunks), dtypes, is_provisional=False)

    def add(rows: Rows) -> None:  # Its return frees the logits before the next are made.
        states, values = head.states(rows), [None if x is None else x[rows] for x in of_rows]
        gradients.add(rows, states, head.logits(states), *values)

    for rows in chunks:
        add(rows)
    hidden, weight, bias = gradients.finish()[:3]
    return hidden if dtypes[0] is None else hidden.view(head.hidden.shape), weight, bias


_SCORES_GRAD = Loop(
    f"_linear_scores_grad({HEAD_TENSORS}, Tensor peak, Tensor total, Tensor? entropy, "
    "Tensor? grad_logprobs, Tensor? grad_entropy, Tensor? grad_mean, "
    f"{GRADIENT_DTYPES}, {HEAD_OPTIONS}) -> (Tensor, Tensor, Tensor)",
    run=_run_grad,
    infer=_infer_grad,
    derivative=Derivative(save=lambda *args: (), backward=refuse_second_derivative),
)
