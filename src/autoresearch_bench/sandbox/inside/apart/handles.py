"""What a program holds in place of an object of its evaluator."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, NoReturn


class Handle:
    """Reads public attributes of the evaluator's object, and calls it. The evaluator enforces the limits."""

    __slots__ = ("__dict__", "__weakref__", "_number")
    _number: int
    _use: ClassVar[Callable[[int, str, tuple[Any, ...], dict[str, Any]], Any]]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(
                f"The program cannot read `{name}` of the evaluator's {type(self).__name__}."
            )
        value = vars(self)[name] = Handle._use(self._number, name, (), {})
        _with_copies.append(self)
        return value

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(f"The program cannot change `{name}` of the evaluator's {type(self).__name__}.")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._number} of the evaluator>"

    def __reduce__(self) -> tuple[Any, ...]:
        return handle, (self._number, type(self).__name__, ())


_handles: dict[int, Handle] = {}
_with_copies: list[Handle] = []


def handle(number: int, kind: str, operators: tuple[str, ...]) -> Handle:
    if number not in _handles:
        _handles[number] = _class_of(kind, operators)()
        object.__setattr__(_handles[number], "_number", number)
    return _handles[number]


def forget_attributes() -> None:
    """Drops the copies of attributes, since the evaluator's code has run and may have changed them."""
    while _with_copies:
        vars(_with_copies.pop()).clear()


@cache
def _class_of(kind: str, operators: tuple[str, ...]) -> Any:
    def forward(operator: str) -> Callable[..., Any]:
        def method(self: Handle, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return Handle._use(self._number, operator, args, kwargs)
            finally:
                forget_attributes()

        return method

    return type(kind, (Handle,), {"__slots__": (), **{name: forward(name) for name in operators}})
