"""The package's parts import each other in one direction only."""

import ast
import functools
import importlib.util
from pathlib import Path

import pytest

import ascend_kernels

PACKAGE = Path(ascend_kernels.__file__).parent
# Each line imports only from lines below it. `__init__` stands for the public names.
LAYERS = [
    ["__main__"],
    ["_cli"],
    ["testing"],
    ["__init__"],
    ["simulator", "_patching"],
    ["integrations"],
    ["nn", "compat"],
    ["_ops"],
    ["_random"],
    ["_torch"],
    ["_backends"],
    ["_tensors"],
    ["_private"],
    ["_version", "_native", "_npu", "_simulator"],
]
DEPTH = {part: depth for depth, line in enumerate(LAYERS) for part in line}
SOURCES = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")])


def part_of(path):
    return Path(path.relative_to(PACKAGE).parts[0]).stem


def imported_names(source, package):
    resolve = functools.partial(importlib.util.resolve_name, package=package)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve("." * node.level + (node.module or ""))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "import_module":
            yield from (resolve(it.value) for it in node.args[:1] if isinstance(it, ast.Constant))


def imported_parts(source, package):
    names = [f"{name}.".split(".") for name in imported_names(source, package)]
    return {
        name[1] if name[1] in DEPTH else "__init__" for name in names if name[0] == PACKAGE.name
    }


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("def late():\n    from .._ops.erf import erf", "_ops"),
        ("from .. import _ops", "_ops"),
        ("import ascend_kernels._ops.erf", "_ops"),
        ("importlib.import_module('.._ops', __package__)", "_ops"),
        ("from ascend_kernels import erf", "__init__"),
        ("import ascend_kernels", "__init__"),
    ],
)
def test_each_way_to_import_is_seen(source, part):
    assert imported_parts(source, "ascend_kernels._tensors") == {part}


def test_every_part_has_a_layer():
    assert set(map(part_of, SOURCES)) == set(DEPTH)


def test_imports_lead_only_downwards():
    upwards = []
    for path in SOURCES:
        own, package = part_of(path), ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        others = imported_parts(path.read_text(), package) - {own}
        upwards += [f"{path} imports {part}" for part in others if DEPTH[part] <= DEPTH[own]]
    assert upwards == []
