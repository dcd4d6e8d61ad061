"""A torch that renames a private name costs only the feature that needs it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ascend_kernels

PACKAGE = Path(ascend_kernels.__file__).parent


def is_private(name):
    return name[:1] == "_" and name[:2] != "__"


# These are reached through an object, so no dotted path from `torch` gives them away.
MEMBERS = {
    *filter(is_private, [*dir(torch.nn.Module()), *dir(torch.Tensor), *dir(torch.Generator)]),
    *filter(is_private, dir(torch.ops.aten.add.Tensor)),
    # A checkpoint's own variables have no underscore.
    *("recompute_fn", "run_function", "new_frame"),
}


def private_torch_names(source):
    dotted, members = [], set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            dotted.append(ast.unparse(node))
            if ast.unparse(node.value) != "self":
                members.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            dotted.append(node.value.replace(":", "."))
            members.add(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if getattr(node, "module", None) else ""
            dotted += [prefix + name.name for name in node.names if not getattr(node, "level", 0)]
    return (members & MEMBERS) | {
        name
        for name in dotted
        if name.startswith("torch.") and not name.startswith("torch.ops.ascend")
        if any(map(is_private, name.split(".")))
    }


@pytest.mark.parametrize(
    "source",
    [
        "from torch._dynamo import config",
        "torch._C._is_tracing()",
        "sys.modules['torch._inductor']",
        "len(module._parameters)",
        "getattr(x, '_version')",
        "code.co_name == 'recompute_fn'",
    ],
)
def test_each_way_to_use_one_is_seen(source):
    assert private_torch_names(source)


def test_one_package_holds_them_all():
    found = {path: private_torch_names(path.read_text()) for path in PACKAGE.rglob("*.py")}
    inside = {path for path in found if path.parent == PACKAGE / "_private"}
    assert any(found[path] for path in inside)
    assert {path: names for path, names in found.items() if names and path not in inside} == {}


@pytest.mark.slow
def test_plain_calls_work_with_none_of_them():
    program = """
import pkgutil, pytest, torch
from unittest import mock
with mock.patch.object(pkgutil, "resolve_name", side_effect=AttributeError) as search:
    from ascend_kernels import exponential_, testing
assert search.call_count > 20
for record in testing.records().values():
    args = record.sample((3, 8), torch.float32, 0)
    expected = record.reference(*args)
    if record.gradients:
        grads = [torch.randn(each.exact.shape) for each in record.with_gradient(expected)]
        expected = [*expected, *record.gradients(*grads, *args)]
    results = record.run_with_backward(grads, *args) if record.gradients else record.run(*args)
    for result, exact in zip(results, expected, strict=True):
        assert (exact.error_share(result) <= 1).all(), record.name
with pytest.raises(NotImplementedError, match="a draw under vmap needs torch"):
    torch.vmap(exponential_, randomness="different")(torch.empty(2, 3))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
