"""Carries an exception across as its nearest built-in type, with its message."""

import builtins

_MAX_MESSAGE = 10_000


def describe(error: BaseException) -> tuple[str, str]:
    name = next(kind.__name__ for kind in type(error).__mro__ if vars(builtins).get(kind.__name__) is kind)
    try:
        is_plain = isinstance(error, KeyError) and len(error.args) == 1  # whose `str` adds quotes
        return name, str(error.args[0] if is_plain else error)[:_MAX_MESSAGE]
    except Exception:
        return name, ""


def rebuild(name: str, message: str, may_stop: bool = False) -> Exception:
    """Returns an `Exception`, never an exit. Nor StopIteration, which would quietly end a loop over cases."""
    kind = vars(builtins).get(name)
    if isinstance(kind, type) and (may_stop or not issubclass(kind, StopIteration | StopAsyncIteration)):
        for base in kind.__mro__:
            if issubclass(base, Exception):
                try:
                    return base(message)
                except TypeError:  # such as UnicodeDecodeError, which takes five arguments
                    continue
    return RuntimeError(f"{name}: {message}")
