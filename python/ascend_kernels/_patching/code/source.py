"""From a function to its syntax tree, and back."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

from .objects import state_of

_FUTURE = __future__.annotations.compiler_flag
_OWN_CLASS = re.compile(
    r"(\bself;LOAD_ATTR __class__;|\btype( \+ NULL)?;\w+ self;(PRECALL ;)?CALL\w* ;)"
    r"(?!LOAD_(ATTR|METHOD))"
)


class UnreadableError(Exception):
    """A function cannot be rewritten. The message is the reason given in the report."""


def parse(function: FunctionType) -> ast.FunctionDef:
    """The definition, without its decorators and annotations."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if not lines or code.co_name == "<lambda>":
        raise UnreadableError(f"the source of {code.co_name} is not available")
    if not _compiles_to("".join(lines), code) or (node := _definition(lines, code)) is None:
        raise UnreadableError(f"the source of {code.co_name} is not the code that is running")
    node.decorator_list, node.returns = [], None
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if names_in(build(function, node).__code__) != names_in(code):
        raise UnreadableError(f"{code.co_name} uses a name that is private to its class")
    return node


def _compiles_to(text: str, code: CodeType) -> bool:
    """Whether the file gives this very code, instruction for instruction."""
    flags = code.co_flags & _FUTURE
    try:
        if code in _nested(_compiled_file(text, flags)):
            return True
        # A notebook compiles each statement of a cell by itself, which gives other instructions.
        alone = (_compile(ast.Module([it], []), "", flags) for it in _syntax(text).body)
        return any(code in _nested(statement) for statement in alone)
    except (SyntaxError, ValueError):
        return False


def _definition(lines: list[str], code: CodeType) -> ast.FunctionDef | None:
    block = inspect.getblock(lines[code.co_firstlineno - 1 :])
    is_indented = block[0].lstrip("\f")[0] in " \t"
    try:
        node = _syntax("if 1:\n" * is_indented + "".join(block)).body[0]
    except SyntaxError:
        return None
    node = node.body[0] if isinstance(node, ast.If) else node
    ast.increment_lineno(node, code.co_firstlineno - 1 - is_indented)
    is_whole = all((line or 0) <= (node.end_lineno or 0) for _, _, line in code.co_lines())
    return node if isinstance(node, ast.FunctionDef) and is_whole else None


@functools.lru_cache(maxsize=8)
def _compiled_file(text: str, flags: int) -> CodeType:
    return _compile(text, "", flags)  # type: ignore[no-any-return]


def _syntax(text: str) -> ast.Module:
    return _compile(text, "", ast.PyCF_ONLY_AST)  # type: ignore[no-any-return]


def _compile(source: str | ast.Module, filename: str, flags: int) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its author saw them when the file was imported.
        return compile(source, filename, "exec", flags, dont_inherit=True)


def _nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def build(
    function: FunctionType, node: ast.FunctionDef, constants: Mapping[str, object] | None = None
) -> FunctionType:
    """`node` as a function with the live globals and closure of `function`, and `constants`."""
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells |= {name: CellType(value) for name, value in (constants or {}).items()}
    outer: Any = ast.parse(f"def outer({', '.join(cells)}): pass")
    # Under its own name, the function would hide a global of that name.
    outer.body[0].body = [renamed := copy.copy(node)]
    renamed.name, renamed.args = "<rewritten>", copy.copy(node.args)
    renamed.args.defaults, renamed.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    _, _, new, *_ = _nested(
        _compile(ast.fix_missing_locations(outer), code.co_filename, code.co_flags & _FUTURE)
    )
    closure = tuple(cells[name] for name in new.co_freevars)
    return FunctionType(new.replace(co_name=node.name), function.__globals__, None, (), closure)


def wrapped_by(decorated: Any) -> list[Any]:
    """A function, what it decorates, what that decorates, and so on."""
    chain = [decorated]
    while (inner := state_of(chain[-1]).get("__wrapped__")) is not None:
        if any(inner is outer for outer in chain):
            break
        chain.append(inner)
    return chain


def redecorate(chain: list[Any], innermost: FunctionType) -> FunctionType:
    """A copy of the first of `wrapped_by`'s functions, which ends by calling `innermost`."""
    decorated, twin, attributes = chain[0], innermost, {}
    if len(chain) > 1:
        cells = closure_of(decorated) if type(decorated) is FunctionType else {}
        places = {name for name, value in cells.items() if value is chain[1]}
        if not places:
            raise UnreadableError(f"{twin.__name__} has a decorator that we cannot see through")
        attributes["__wrapped__"] = inner = redecorate(chain[1:], innermost)
        named = zip(decorated.__code__.co_freevars, decorated.__closure__, strict=True)
        closure = tuple(CellType(inner) if name in places else cell for name, cell in named)
        twin = FunctionType(decorated.__code__, decorated.__globals__, None, None, closure)
    for name in ("defaults", "kwdefaults", "name", "qualname", "module", "doc", "annotations"):
        setattr(twin, f"__{name}__", getattr(decorated, f"__{name}__"))
    vars(twin).update(vars(decorated), **attributes)
    return twin


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not assigned.
            values[name] = cell.cell_contents
    return values


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that the code names. This needs no source."""
    return {name for each in _nested(code) for name in each.co_names}


def variables_in(code: CodeType) -> set[str]:
    """The local variables of the code, and of every function inside it."""
    return {name for each in _nested(code) for name in (*each.co_varnames, *each.co_cellvars)}


@functools.lru_cache(maxsize=256)
def needs_exact_class(code: CodeType) -> bool:
    """Whether it uses `type(self)` or `self.__class__` for more than reading an attribute."""
    for each in _nested(code):
        listing = "".join(f"{it.opname} {it.argrepr};" for it in dis.get_instructions(each))
        if _OWN_CLASS.search(listing):
            return True
    return False


def text(tree: ast.FunctionDef) -> str:
    """For people to read."""
    shown = copy.copy(tree)
    shown.body = tree.body[ast.get_docstring(tree) is not None :]
    return ast.unparse(ast.fix_missing_locations(shown))
