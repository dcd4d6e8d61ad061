"""The one subclass that we make of a class, and moving objects into it and out of it."""

from __future__ import annotations

import abc
import copyreg
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakValueDictionary

from .. import _patching
from ..integrations import _layers
from .code.objects import ABSENT, member, state_of
from .code.source import needs_exact_class, wrapped_by
from .dispatch import Held, dispatcher
from .options import belongs_to, package_of
from .plan import HELD, PICKLE_VERSION, PLAN, RECORD, Plan

_MAKERS = ("__init__", "__reduce__", "__reduce_ex__", "__copy__", "__deepcopy__")
_QUIET = (*_layers.PACKAGES, "builtins", "typing", "huggingface_hub")


@dataclass(eq=False)
class Record:
    """What we know of one of our subclasses. It is reached only through that subclass."""

    original: type
    subclass: Any = None
    members: dict[str, object] = field(default_factory=dict)
    # Weakly, because a plan may name a function that holds a layer.
    plans: WeakValueDictionary[int, Plan] = field(default_factory=WeakValueDictionary)

    def take(self, plan: Plan) -> Plan:
        """Readies the subclass for layers that have this plan."""
        self.plans[id(plan)] = plan
        for name in plan.methods.keys() - vars(self.subclass).keys():
            self.members[name] = dispatcher(self.original, name)
            setattr(self.subclass, name, self.members[name])
        return plan

    def is_as_we_made_it(self) -> bool:
        """False once somebody has changed it, by way of `type(layer)`."""
        is_bookkeeping = {"__slotnames__", "__annotations__"}.__contains__
        found = vars(self.subclass).items()
        return all(
            is_bookkeeping(name) or self.members.get(name, ABSENT) is it for name, it in found
        )

    def __deepcopy__(self, memo: object) -> Record:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Only this process has a changed class. Without the id, equal models give equal bytes.
        known = None if self.is_as_we_made_it() else id(self)
        return _patching._restore_class, (PICKLE_VERSION, self.original, known)


def record_of(cls: type) -> Record | None:
    """For our subclass itself, and not for one that something else has made of it."""
    return vars(cls).get(RECORD)


def class_of(layer: object) -> type:
    """The class that we would change. Where FSDP2 has made one of it, `move` makes that anew."""
    return _layers.under_fsdp(type(layer))


def original_of(cls: type) -> type:
    record = member(cls, RECORD)
    return cls if record is ABSENT else record.original


def refusal(cls: type) -> str | None:
    """Why a subclass would run somebody's code, or mislead it."""
    if type(cls) not in (type, abc.ABCMeta) and package_of(type(cls)) not in _QUIET:
        return f"subclassing it would run its metaclass, {type(cls).__name__}"
    for base in cls.__mro__:
        if "__init_subclass__" in vars(base) and package_of(base) not in _QUIET:
            return f"subclassing it would run {base.__name__}.__init_subclass__"
        for name, value in vars(base).items():
            function = wrapped_by(value.fget if type(value) is property else value)[-1]
            is_own = type(function) is FunctionType and belongs_to(function, cls)
            if is_own and name not in _MAKERS and needs_exact_class(function.__code__):
                return (
                    f"{base.__name__}.{name} counts on `type(self)`, which a subclass would change"
                )
    return None


def existing(cls: type, known: int | None = None) -> Record | None:
    """The one with the `known` id, or else one that nobody has changed.

    A class knows its subclasses, weakly, so no table of ours keeps either alive.
    """
    records = list(filter(None, map(record_of, type.__subclasses__(cls))))
    unchanged = next(filter(Record.is_as_we_made_it, records), None)
    return next((record for record in records if id(record) == known), unchanged)


def create(cls: type) -> Record:
    record = Record(cls)
    # The names stay, because device maps, wrapping policies and registries go by them.
    members: dict[str, Any] = {
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__doc__": cls.__doc__,
    }
    members |= {"__slots__": (), PLAN: None, HELD: None, RECORD: record, **_copying(record)}
    # From the start, since Transformers wraps a subclass's forward as that is made.
    if member(cls, "forward") is not ABSENT:
        members["forward"] = dispatcher(cls, "forward")
        members["__setattr__"] = _noting_forward(record)
    record.subclass = type(cls)(cls.__name__, (cls,), members)
    record.members = dict(vars(record.subclass))
    _layers.register_subclass(cls, record.subclass)
    return record


def _noting_forward(record: Record) -> Callable[[Any, str, Any], None]:
    def set_attribute(layer: Any, name: str, value: Any) -> None:
        if name == "forward" and name not in layer.__dict__:
            layer.__dict__[HELD] = Held(getattr(record.original, name))
        record.original.__setattr__(layer, name, value)  # type: ignore[call-arg]

    return set_attribute


def _copying(record: Record) -> dict[str, Any]:
    def reduce(layer: Any, protocol: int) -> Any:
        """Pickle cannot find this class by name. Copies come here too."""
        reduced = super(record.subclass, layer).__reduce_ex__(max(protocol, 2))
        if type(layer) is not record.subclass or isinstance(reduced, str):
            return reduced
        make, *arguments = [
            record.original if it is record.subclass else it for it in (reduced[0], *reduced[1])
        ]
        if make is copyreg.__newobj__:  # type: ignore[attr-defined]
            make = None
        has_state = len(reduced) > 2 and reduced[2] is not None
        given = record, vars(layer).get(PLAN), has_state, make, tuple(arguments)
        return _patching._restore_layer, given, *reduced[2:]

    def set_state(layer: Any, state: Any) -> None:
        getattr(super(record.subclass, layer), "__setstate__", vars(layer).update)(state)
        _patching.pickles.resume(layer)

    return {"__reduce_ex__": reduce, "__setstate__": set_state}


def _held_function(layer: object) -> Any:
    """What the instance's own forward stands for, if that is only a method bound to it."""
    state = state_of(layer)
    table, key = _layers.innermost_forward(state)
    method = table[key]
    if type(method) is not MethodType or method.__self__ is not layer:
        return None
    is_ours = method.__func__ is member(type(layer), "forward") and state.get(HELD)
    return state[HELD].function if is_ours else method.__func__


def runs_class_forward(layer: object) -> bool:
    """False if the instance holds a forward that is not its class's."""
    if _layers.held_forward(state_of(layer)) is None:
        return True
    classes, function = (type(layer), original_of(type(layer))), _held_function(layer)
    return any(function is member(cls, "forward") for cls in classes)


def move(layer: object, cls: type, plan: Plan | None) -> None:
    """Runs none of the layer's code, such as its `__setattr__`."""
    state = state_of(layer)
    if _layers.held_forward(state) is None:
        state.pop(HELD, None)
    else:
        table, key = _layers.innermost_forward(state)
        if record_of(cls) and runs_class_forward(layer):
            state[HELD] = Held(member(original_of(cls), "forward"))
            table[key] = MethodType(member(cls, "forward"), layer)
        elif not record_of(cls) and (function := _held_function(layer)):
            table[key] = MethodType(function, layer)
            state.pop(HELD, None)
    object.__setattr__(layer, "__class__", _layers.with_fsdp_of(type(layer), cls))
    state.pop(PLAN, None)
    if plan:
        state[PLAN] = plan


def restore(layer: object) -> None:
    """A class that somebody has changed or wrapped since stays. With no plan it adds nothing."""
    record = record_of(type(layer))
    if record and record.is_as_we_made_it():
        move(layer, record.original, None)
    else:
        state_of(layer).pop(PLAN, None)
