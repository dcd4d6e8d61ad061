"""A tiny random model of each of Diffusers' transformers, with inputs: `DENOISERS[name]()`.

A name is a class's without its ending, such as "Wan" or "FluxControlNet". One with a slash, such as
"Wan/per_token", is another way to set that class up.
"""

import functools
import importlib
import inspect
import pkgutil
import re
from unittest import mock

import diffusers
import torch
from diffusers.models import controlnets, transformers
from torch.utils._pytree import tree_map_only

from models import denoiser_rules as rules
from models.denoiser_inputs import INPUTS
from models.denoiser_settings import SETTINGS

_LARGEST = 30e6  # parameters


def _classes(package):
    for entry in pkgutil.iter_modules(package.__path__):
        module = importlib.import_module(f"{package.__name__}.{entry.name}")
        for _, cls in inspect.getmembers(module, inspect.isclass):
            if issubclass(cls, diffusers.ModelMixin) and cls.__module__ == module.__name__:
                yield cls


def _is_transformer(controlnet):
    """The others are UNets, or lists of ControlNets."""
    return "patch_size" in " ".join(inspect.signature(controlnet.__init__).parameters)


CLASSES = {
    re.sub(r"(?<=.)(Transformer)?(\dD)?(Model)?$", "", cls.__name__): cls
    for cls in [*_classes(transformers), *filter(_is_transformer, _classes(controlnets))]
}


def _model(cls, settings):
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    small = {it.name: rules.size(it.name, it.default) for it in parameters} | settings
    with torch.device("meta"):
        if (size := cls(**small).num_parameters()) > _LARGEST:
            raise MemoryError(f"{size} parameters are left after shrinking")
    with mock.patch("torch.empty", torch.zeros):  # Some experts are left uninitialised.
        model = cls(**small).eval()
    with torch.no_grad():
        # Gates, tables and output layers start at 0, where a wrong modulation would not show.
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
    return model


def build(name, **settings):
    """Returns the model, and the keyword arguments of a call."""
    family = name.partition("/")[0]
    torch.manual_seed(0)
    model = _model(CLASSES[family], SETTINGS.get(family, {}) | SETTINGS.get(name, {}) | settings)
    if family == "ZImageControlNet":  # It borrows its embeddings, and leaves a flag unset.
        model.from_transformer(model, build("ZImage")[0])
        model.gradient_checkpointing = False
    own = {}
    for key in dict.fromkeys([family, name]):
        own |= INPUTS[key](model) if key in INPUTS else {}
    parameters = inspect.signature(model.forward).parameters
    ruled = [key for key in parameters if key in rules.INPUT_OF and key not in own]
    inputs = {key: rules.INPUT_OF[key](model.config) for key in ruled}
    if "hidden_states" in parameters:
        inputs["hidden_states"] = rules.latents(type(model), parameters)
    return model, inputs | own


def in_bfloat16(model, inputs):
    """Casts the model as `from_pretrained` would, in place, and its latents as a pipeline would."""
    kept = set(model._keep_in_fp32_modules or ())
    for name, tensor in model.state_dict(keep_vars=True).items():
        if tensor.is_floating_point() and kept.isdisjoint(name.split(".")):
            tensor.data = tensor.data.bfloat16()

    def cast(tensor):
        return tensor.bfloat16() if tensor.is_floating_point() else tensor

    return model, {
        name: value if "rotary" in name else tree_map_only(torch.Tensor, cast, value)
        for name, value in inputs.items()
    }


DENOISERS = {name: functools.partial(build, name) for name in sorted(CLASSES | SETTINGS | INPUTS)}
