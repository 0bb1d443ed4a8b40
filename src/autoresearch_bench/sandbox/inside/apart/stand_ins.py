"""What an evaluator holds in place of the program's module, functions and objects."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside.apart import changes, program_text, shared_draws, workplace
from autoresearch_bench.sandbox.inside.apart.connection import Connection

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]
"""A function and its arguments, which make an object again in a new process of the program."""


class _Program:
    """The program as a process of the evaluator sees it. Each has a process of the program to itself."""

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.connection: Connection | None = None
        self.connection_type = Connection
        self.objects: dict[int, ProgramObject] = {}
        self.arrived: list[ProgramObject] = []
        """The objects in the answer that is being read."""
        self.calls = 0

    def connect(self) -> Connection:
        if self.connection is None or not self.connection.is_open:
            self.connection, self.objects = self.connection_type(_stand_in, _refer), {}
        return self.connection

    def after_fork(self) -> None:
        self.turn = threading.RLock()
        if self.connection:
            self.connection.close()


_program = _Program()
os.register_at_fork(after_in_child=_program.after_fork)


class _Reference:
    """The number of a module or object in the program's process, and how to make it in another."""

    def __init__(self, recipe: Recipe | None, connection: Connection | None = None, number: int = 0) -> None:
        self.recipe, self._connection, self._number = recipe, connection, number

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reference, (self.recipe,)

    def resolve(self) -> tuple[Connection, int]:
        if self._connection is None or not self._connection.is_open:
            if self.recipe is None:
                raise RuntimeError("This object of the program was lost when the program's process ended.")
            made = self.recipe[0](*self.recipe[1])
            self._connection, self._number = made._reference.resolve()
        return self._connection, self._number

    def ask(self, request: str, *details: Any) -> Any:
        with _program.turn:
            connection, number = self.resolve()
            return connection.request((request, number, *details))


class ProgramFunction:
    """A function, class or method, by its path from a module or object of the program."""

    def __init__(self, owner: Any, path: tuple[str, ...], is_class: bool = False) -> None:
        self._owner, self._path, self._is_class = owner, path, is_class
        self.__name__ = self.__qualname__ = path[-1] if path else "__call__"
        in_place, prefix = workplace.settings().in_place, f"{self.__name__}:"
        self._is_watched = in_place is None or any(key.startswith(prefix) for key in in_place)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramFunction, (self._owner, self._path, self._is_class)

    def __repr__(self) -> str:
        return f"<function {self.__name__}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _get(self._owner, (*self._path, name))

    @property
    def __signature__(self) -> Any:
        from inspect import Parameter, Signature

        described = self._owner._reference.ask("signature", self._path)
        return Signature([Parameter(name, kind, **default) for name, kind, default in described])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        watched = self._watched(args, kwargs) if self._is_watched else {}
        with _program.turn:
            connection, number = self._owner._reference.resolve()
            _program.calls += 1
            self._owner._attributes.clear()
            arrived: list[ProgramObject] = []
            _program.arrived = arrived
            result = connection.request(("call", number, self._path, args, kwargs, [*watched]))
            if watched:
                result = self._copy_back(watched, result)
            if arrived:
                self._receive(arrived, result, args, kwargs)
            return result

    def _watched(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int | str, Any]:
        """Returns the arguments whose changes are copied back, by position or name."""
        in_place = workplace.settings().in_place
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        return {
            place: value
            for place, value in given
            if isinstance(value, changes.CHANGEABLE)
            and (in_place is None or f"{self.__name__}:{place}" in in_place)
        }

    def _copy_back(self, watched: dict[int | str, Any], answer: Any) -> Any:
        """Applies the changes that the initial program makes too, and returns the call's result."""
        result, changed = answer
        in_place = workplace.settings().in_place
        for place in watched.keys() & dict(changed).keys():
            keys = {f"{self.__name__}:{place}"}
            if changes.is_resized(watched[place], changed[place]):
                keys.add(f"{self.__name__}:{place}:length")
            for key in keys if in_place is None else ():
                workplace.note(workplace.CHANGED, key)
            if in_place is None or keys.issubset(in_place):
                changes.copy_back(watched[place], changed[place])
        return result

    def _receive(self, arrived: list[Any], result: Any, args: Any, kwargs: Any) -> None:
        if self._is_class and any(result is each for each in arrived):
            result._reference.recipe = _construct, (self, args, kwargs)
            return
        for each in arrived[:]:  # Now, so that a program cannot put off its work until the result is read.
            if not callable(each):
                each._copy_attributes()


def _construct(kind: ProgramFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return kind(*args, **kwargs)


class ProgramObject:
    """An object of the program. It has methods and copies of its data attributes, and no operators.

    The copies stay as they are until the object takes part in another call.
    """

    def __init__(self, reference: _Reference, kind: str, methods: list[str], copied: Any = ()) -> None:
        vars(self).update(_reference=reference, _kind=kind, _methods=methods, _attributes=dict(copied))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._reference, self._kind, self._methods, self._copy_attributes())

    def __repr__(self) -> str:
        return f"<{self._kind} object>"

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            if name in self._methods:
                return vars(self).setdefault(name, ProgramFunction(self, (name,)))
            if name in (attributes := self._copy_attributes()):
                return attributes[name]
        raise AttributeError(f"'{self._kind}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        self._reference.ask("set", name, value)
        if self._attributes:
            self._attributes[name] = value

    def _copy_attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = self._attributes
        if not attributes:
            attributes.update(self._reference.ask("attributes"), __copied__=True)
        return attributes


class CallableObject(ProgramObject):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return ProgramFunction(self, ())(*args, **kwargs)


def _stand_in(connection: Connection, number: int, kind: str, methods: list[str], is_callable: bool) -> Any:
    if not all(type(name) is str for name in (kind, *methods)) or type(number) is not int:
        raise ValueError("not a description")
    if number not in _program.objects:
        reference = _Reference(None, connection, number)
        _program.objects[number] = (CallableObject if is_callable else ProgramObject)(
            reference, kind, methods
        )
    _program.arrived.append(_program.objects[number])
    return _program.objects[number]


def _refer(value: Any) -> tuple[Any, ...] | None:
    """Describes a stand-in that goes back to the program as an argument."""
    owner, path = (value._owner, value._path) if type(value) is ProgramFunction else (value, ())
    if not isinstance(owner, ProgramObject):
        return None
    owner._attributes.clear()
    return "object", owner._reference.resolve()[1], path


def _get(owner: Any, path: tuple[str, ...]) -> Any:
    """Returns a stand-in for a function or class, and else a copy that lasts until the next call."""
    key = ".".join(path)
    calls, value = owner._attributes.get(f"__{key}__", (None, None))
    if calls != _program.calls:
        is_callable, value = owner._reference.ask("get", path)
        if is_callable:
            value = ProgramFunction(owner, path, is_class=value is True)
        elif isinstance(value, ProgramObject):
            value._reference.recipe = _get_afresh, (owner, path)
        owner._attributes[f"__{key}__"] = _program.calls, value
    return value


def _get_afresh(owner: Any, path: tuple[str, ...]) -> Any:
    owner._attributes.clear()
    return _get(owner, path)


class _Loaded(ProgramObject):
    """One load of the program: a fresh module in its process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Loaded, (self._reference, self._kind, [])


def _load(preset: dict[str, Any]) -> _Loaded:
    with _program.turn:
        connection = _program.connect()
        number = connection.request(("load", preset))
    return _Loaded(_Reference((_load, (preset,)), connection, number), "module", [])


class ProgramModule(ModuleType):
    """The program's module. Its attributes are fetched when they are read."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        value = _get(vars(self)["__loaded__"], (name,))
        return vars(self).setdefault(name, value) if isinstance(value, ProgramFunction) else value

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("__"):
            super().__setattr__(name, value)
            return
        loaded = vars(self)["__loaded__"]
        loaded._reference.ask("set", name, value)
        loaded._reference.recipe[1][0][name] = value  # so that it outlasts a restart
        loaded._attributes.clear()
        vars(self).pop(name, None)

    def __dir__(self) -> list[str]:
        return [str(name) for name in vars(self)["__loaded__"]._reference.ask("names")]


def share_draws() -> None:
    """Has the program share the evaluator's global generator of numpy. Call it before a load."""
    _program.connection_type = shared_draws.DrawingConnection


def load_module() -> ProgramModule:
    module = ProgramModule("candidate")
    vars(module)["__loaded__"] = _load({})
    return module


def fill(namespace: dict[str, Any], scratch: str) -> None:
    """Loads the program in place of the module whose globals these are. The program's file calls this."""
    workplace.enter(scratch)
    if namespace.get("__name__") == "__main__":
        program_text.refuse("runs the program as a script")
    own = {name: namespace.pop(name) for name in [*namespace] if not name.startswith("__")}
    is_reload = "__loaded__" in namespace
    loaded = namespace["__loaded__"] = _load({} if is_reload else own)
    if module := _module_of(namespace):
        module.__class__ = ProgramModule
        return
    for name in map(str, loaded._reference.ask("names")):  # runpy returns the globals themselves.
        with suppress(TypeError):
            if not name.startswith("__"):
                namespace[name] = _get(loaded, (name,))


def _module_of(namespace: dict[str, Any]) -> ModuleType | None:
    """Finds the module that a loader is executing. It need not be in `sys.modules`."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "exec_module":
        frame = frame.f_back
    found = frame.f_locals.values() if frame else ()
    return next((each for each in found if isinstance(each, ModuleType) and vars(each) is namespace), None)
