"""Looks up a name that this torch may lack."""

import pkgutil
from typing import Any, NoReturn

import torch


def find(path: str, otherwise: Any) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return otherwise


def need(path: str, feature: str) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"ascend_kernels: {feature} needs {path.replace(':', '.')}, "
            f"which torch {torch.__version__} lacks"
        )

    return find(path, refuse)


def yes(*args: Any) -> bool:
    return True
