"""Transformers' `generate` with CUDA's tokens, on the fused sampler."""

import copy
import inspect
from typing import Any, NoReturn

from torch import Tensor

from .._ops.sample_options import NAMES, OFF
from .._random.cuda_grid import Gpu, resident_threads
from .._random.rows import RowGenerators
from .._random.sources import Generator, unpack
from ._cuda_sampling import CudaDraws, cuda_sampling
from ._draw_window import cannot_draw, while_choosing
from ._filters import Filters, as_option, check_column
from ._fused_draws import FusedDraws

# A model that has its own version of one of these may order or use the filters differently.
_RELIED_ON = (
    "generate",
    "_prepare_generation_config",
    "_get_logits_processor",
    "_sample",
    "_beam_search",
)


def generate(
    model: Any, *args: Any, generator: Generator = None, gpu: Gpu = "H100", **kwargs: Any
) -> Any:
    """Returns what `model.generate(*args, **kwargs)` does inside `cuda_sampling(generator, gpu)`.

    It runs `sample` wherever that gives the same result, and Transformers' own code elsewhere. In
    plain sampling, `temperature`, `top_k`, `top_p` and `min_p` may also be `[batch]` tensors.

    >>> import transformers
    >>> config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, pad_token_id=0)
    >>> model, prompts = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([[5], [9]])
    >>> generate(model, prompts, do_sample=True, max_new_tokens=3, top_p=torch.tensor([0.5, 0.9]),
    ...          generator=RowGenerators([1234, 7])).shape
    torch.Size([2, 4])
    """
    unpack("generate", generator)
    resident_threads("generate", gpu)
    if not callable(getattr(model, "generate", None)):
        raise TypeError(f"generate: model must have a generate method, got {type(model).__name__}")
    tensors = {name: x for name, x in kwargs.items() if name in NAMES and isinstance(x, Tensor)}
    columns = {name: x for name, x in tensors.items() if x.dim()}
    if (stock := _stock_model(model)) is None:
        _refuse_columns(columns, "a model with a generation loop of its own")
        with cuda_sampling(generator, gpu):
            return model.generate(*args, **kwargs)

    call, numbers = _bind(stock, args, {k: v for k, v in kwargs.items() if k not in columns})
    config = stock._prepare_generation_config(call.get("generation_config"), **numbers)[0]
    call |= numbers
    mode = config.get_generation_mode(call.get("assistant_model")).value.replace("_", " ")
    if call.get("custom_generate") is not None or call.get("cache_implementation") == "paged":
        mode = "another generation loop"
    if mode == "assisted generation" and config.do_sample and isinstance(generator, RowGenerators):
        _refuse("RowGenerators", f"{mode}, which also draws from PyTorch's default generator")

    options = {name: as_option(name, getattr(config, name)) for name in NAMES} | columns
    if obstacle := _obstacle(mode, config, options):
        _refuse_columns(columns, obstacle)
        draws = CudaDraws(generator, gpu)
    else:
        filters = _filters(options, config, _batch_size(stock, call), generator)
        shows_scores = bool(config.output_scores and config.return_dict_in_generate)
        draws = FusedDraws(filters, shows_scores, generator, gpu)
        call = _handing_over(draws, stock, config, call, shows_scores)

    # Wrappers look for the input where their caller put it.
    inputs = [call.pop("inputs")] if args else []
    if _draws_only_while_choosing(model, mode, config, call):
        with while_choosing(draws.block, call) as call:
            return model.generate(*inputs, **call)
    with draws.block():
        return model.generate(*inputs, **call)


def _refuse_columns(columns: dict[str, Tensor], obstacle: str) -> None:
    if columns:
        _refuse(f"a tensor for {' and '.join(columns)}", obstacle)


def _refuse(what: str, obstacle: str) -> NoReturn:
    raise ValueError(f"generate: {what} cannot be honoured with {obstacle}")


def _stock_model(model: Any) -> Any:
    """The model whose `generate` will run, if that is Transformers' own."""
    inner = getattr(model.generate, "__self__", model)  # torch.compile's wrapper passes it on.
    if hasattr(inner, "get_base_model"):  # PEFT's
        inner = inner.get_base_model()
        if getattr(inner, "generation_config", None) is not model.generation_config:
            return None
    homes = {getattr(getattr(inner, name, None), "__module__", None) for name in _RELIED_ON}
    return inner if homes == {"transformers.generation.utils"} else None


def _bind(model: Any, args: Any, kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that `generate` names, and the others."""
    named = dict(inspect.signature(model.generate).bind(*args, **kwargs).arguments)
    return named, named.pop("kwargs", {})


def _obstacle(mode: str, config: Any, options: Any) -> str:
    """What keeps us from taking over the filters, if anything."""
    if mode != "sample":
        return f"{mode}; it needs Transformers' plain sampling, with do_sample=True"
    if getattr(config, "top_h", None) is not None:
        return "top_h, which comes between the filters"
    odd = [f"{name}={getattr(config, name)!r}" for name in NAMES if options[name] is None]
    return ", ".join(odd)


def _draws_only_while_choosing(model: Any, mode: str, config: Any, call: dict[str, Any]) -> bool:
    if mode not in ("sample", "greedy search", "beam sample", "beam search"):
        return False
    if config.token_healing or call.get("prefix_allowed_tokens_fn"):
        return False
    return cannot_draw(model, [call.get(name) for name in ("streamer", "cache", "past_key_values")])


def _batch_size(model: Any, call: dict[str, Any]) -> int | None:
    names = ("inputs", "inputs_embeds", model.main_input_name, "input_ids")
    return next((len(call[name]) for name in names if isinstance(call.get(name), Tensor)), None)


def _filters(options: Any, config: Any, batch: int | None, generator: Generator) -> Filters:
    copies = config.num_return_sequences or 1
    if isinstance(generator, RowGenerators) and batch and len(generator) != batch * copies:
        raise ValueError(
            f"generate: RowGenerators must have a row for each of the {batch * copies} sequences, "
            f"got {len(generator)}"
        )
    for name, option in options.items():
        if isinstance(option, Tensor):
            check_column(name, option, batch)
            options[name] = option.detach().repeat_interleave(copies)
    return Filters(options)


def _handing_over(
    draws: FusedDraws, model: Any, config: Any, call: dict[str, Any], shows_scores: bool
) -> dict[str, Any]:
    """The call with Transformers' filters off, and `draws` as the processor in their place."""
    from transformers import LogitsProcessorList

    processors: list[Any] = [*(call.get("logits_processor") or ()), draws]
    call["logits_processor"] = LogitsProcessorList(processors)
    off: dict[str, Any] = OFF | {"min_p": None}
    if config.renormalize_logits and not shows_scores:
        off["renormalize_logits"] = False  # It changes no probability.
    if call.get("generation_config") is None:
        return call | off
    # Transformers warns of options beside a config. But a config's None yields to the model's.
    call["generation_config"] = copy.deepcopy(call["generation_config"])
    for name, value in off.items():
        setattr(call["generation_config"], name, value)
        call.pop(name, None)
    return call if model.generation_config.min_p is None else call | {"min_p": None}
