"""Stands between a program and its evaluator, to record its answers or to replay them with damage.

A call is known by a hash of its function's name and arguments. One that was not recorded runs the real
function, so an evaluator whose next question depends on a damaged answer still gets one.
"""

import base64
import functools
import hashlib
import json
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, GeneratorType
from typing import Any

_MAX_RECORDED_BYTES = 2**23


class Proxy:
    """Answers the calls that come from outside the program."""

    def __init__(self) -> None:
        self._is_busy = False

    def answer(self, name: str, key: Callable[[], str], compute: Callable[[], Any]) -> Any:
        """Answers a call of the function `name`. `key` hashes its arguments as they are at the moment."""
        raise NotImplementedError

    def wrap_module(self, module: dict[str, Any]) -> None:
        """Takes the place of the module's functions, and of the public methods of its classes."""
        for name, value in list(module.items()):
            if isinstance(value, FunctionType) and value.__module__ == module["__name__"]:
                module[name] = self._wrapped(value)
            elif isinstance(value, type) and value.__module__ == module["__name__"]:
                for attribute, method in list(vars(value).items()):
                    if isinstance(method, FunctionType) and (attribute[0] != "_" or attribute == "__call__"):
                        setattr(value, attribute, self._wrapped(method))

    def _wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if self._is_busy:  # The program calls itself.
                return function(*arguments, **keywords)
            name = function.__qualname__
            call = functools.partial(function, *arguments, **keywords)
            key = functools.partial(_key, name, arguments, keywords)
            return self._while_busy(lambda: self.answer(name, key, call))

        return wrapper

    def _while_busy(self, action: Callable[[], Any]) -> Any:
        self._is_busy = True
        try:
            return action()
        finally:
            self._is_busy = False

    def _each_yielded(self, answers: Iterator[Any], change: Callable[[Any], Any]) -> Iterator[Any]:
        end = object()
        while (answer := self._while_busy(lambda: next(answers, end))) is not end:
            yield change(answer)


class Recorder(Proxy):
    """Writes a line of JSON for each answer, to the file that the sandbox hands to the host."""

    def __init__(self, damaging: dict[str, Any]) -> None:
        super().__init__()
        self._parts = damaging["parts"]
        self._file = Path(".recorded").absolute()
        self._described: set[str] = set()
        self._written = 0

    def answer(self, name: str, key: Callable[[], str], compute: Callable[[], Any]) -> Any:
        before, answer = key(), compute()
        if isinstance(answer, GeneratorType):
            return self._each_yielded(answer, lambda each: self._record(name, before, each, yielded=True))
        # A replay would not repeat what the call did to its arguments, or to its object.
        return self._record(name, before, answer, can_replay=key() == before)

    def _record(
        self, name: str, key: str, answer: Any, can_replay: bool = True, yielded: bool = False
    ) -> Any:
        line: dict[str, Any] = {"function": name, "key": key, "is_true": _is_true(answer)}
        if name not in self._described:
            line["parts"] = [part for part in self._parts(answer) if part[2]]
        if line.get("parts"):
            self._described.add(name)
        elif self._written > _MAX_RECORDED_BYTES:
            return answer
        with suppress(Exception):  # What cannot be pickled is computed again.
            if key and can_replay and len(data := pickle.dumps((answer, yielded))) < _MAX_RECORDED_BYTES:
                line["answer"] = base64.b64encode(data).decode()
        with self._file.open("a") as file:
            self._written += file.write(json.dumps(line) + "\n")
        return answer


class Replayer(Proxy):
    """Gives the recorded answers with one damage. `settings` is a `Replay` of the host, as JSON."""

    def __init__(self, damaging: dict[str, Any], settings: str) -> None:
        super().__init__()
        self._damaged = damaging["damaged"]
        self._settings = json.loads(settings)
        self._numbers = {key: number for number, key in enumerate(self._settings["calls"])}
        self._calls = 0

    def answer(self, name: str, key: Callable[[], str], compute: Callable[[], Any]) -> Any:
        if name in self._settings["checks"]:
            return True
        call, damage = key(), self._settings["damage"]
        if name != damage["function"]:
            return self._intact(call, compute)
        number, self._calls = self._numbers.get(call, self._calls), self._calls + 1
        if (spared := damage["spared_calls"]) is not None and number not in range(*spared):
            raise RuntimeError("The audit has this call fail.")
        answer = self._intact(call, compute)
        return (
            self._each_yielded(answer, self._edit)
            if isinstance(answer, GeneratorType)
            else self._edit(answer)
        )

    def _intact(self, call: str, compute: Callable[[], Any]) -> Any:
        if call not in self._settings["answers"]:
            return compute()
        answer, yielded = pickle.loads(base64.b64decode(self._settings["answers"][call]))
        return (each for each in [answer]) if yielded else answer

    def _edit(self, answer: Any) -> Any:
        for edit in self._settings["damage"]["edits"]:
            answer = self._damaged(answer, edit["path"], edit["kind"])
        return answer


def answer_as_command(proxy: Proxy, printed: dict[str, str]) -> None:
    """Prints the answer to standard input. `printed` has what the real command printed, by its input's hash.

    The text is damaged as a list of lines, each a list of words and numbers.
    """
    key = hashlib.sha256(sys.stdin.buffer.read()).hexdigest()
    lines = [list(map(_number_or_word, line.split())) for line in printed[key].splitlines()]
    answer = proxy.answer("the program", lambda: key, lambda: lines)
    text = "".join(" ".join(map(str, line)) + "\n" for line in answer)
    sys.stdout.write(printed[key] if answer == lines else text)


def _number_or_word(word: str) -> int | float | str:
    with suppress(ValueError):
        if "." in word:
            return float(word)
        if len(word) < 19 and str(int(word)) == word:  # A row of bits is a word.
            return int(word)
    return word


def _is_true(answer: Any) -> bool:
    return type(answer).__name__ in ("bool", "bool_") and bool(answer)


def _key(*call: Any) -> str:
    try:
        return hashlib.sha256(pickle.dumps(call)).hexdigest()[:16]
    except Exception:
        return ""
