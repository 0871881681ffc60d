"""`@frozen`, which is `@dataclass(frozen=True)` without its cost.

For each class, that compiles six methods from text, which took a quarter of a first command's time. These are shared.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)


@overload
def frozen(cls: _Class, /) -> _Class: ...
@overload
def frozen(*, eq: bool = True, kw_only: bool = False) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    if cls is None:
        return lambda cls: frozen(cls, eq=eq, kw_only=kw_only)  # type: ignore[call-overload]
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` works one out.
    every = fields(dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only))
    methods = {"__init__": _init(cls, every), "__repr__": _repr, "__setattr__": _refuse, "__delattr__": _refuse}
    if eq:
        key = attrgetter("__class__", *(each.name for each in every if each.compare))
        methods["__eq__"] = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
        methods["__hash__"] = lambda self: hash(key(self))
    for name, method in methods.items():
        if not vars(cls).get(name):
            setattr(cls, name, method)
    return cls


def _init(cls: type, every: tuple[Field[Any], ...]) -> Any:
    positional = [each.name for each in every if not each.kw_only]
    defaults = {each.name: each.default for each in every if each.default is not MISSING}
    factories = {each.name: each.default_factory for each in every if each.default_factory is not MISSING}
    names, finish = {each.name for each in every}, getattr(cls, "__post_init__", None)

    def init(self: object, /, *values: object, **named: object) -> None:
        own = vars(self)
        own.update(defaults)
        own.update(zip(positional, values, strict=False), **named)
        for name, make in factories.items():
            if name not in own:
                own[name] = make()
        if own.keys() != names or len(values) > len(positional):
            raise TypeError(f"{cls.__name__} got {len(values)} values and {[*named]}, but has {sorted(names)}")
        if finish:
            finish(self)

    return init


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"{type(self).__name__}.{name} can't be changed")
