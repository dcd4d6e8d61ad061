"""The kinds of fusion, one in each file. To add a kind, add a file that defines `FUSION`."""

import importlib
import pkgutil
from typing import Any

from ..fusion import Fusion

_FILES = [importlib.import_module(f"{__name__}.{it.name}") for it in pkgutil.iter_modules(__path__)]
FUSIONS: list[Fusion[Any, Any]] = sorted((it.FUSION for it in _FILES), key=lambda it: it.order)
KINDS = tuple(fusion.kind for fusion in sorted(FUSIONS, key=lambda it: it.listed))
