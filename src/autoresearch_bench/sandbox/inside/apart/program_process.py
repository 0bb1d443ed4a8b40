"""The program's end of the pipes: it loads the program, and answers one evaluator's process."""

import inspect
import os
import pickle
import sys
import threading
import traceback
from contextlib import suppress
from enum import Enum
from functools import cache, reduce
from importlib import import_module
from types import ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside import serialization
from autoresearch_bench.sandbox.inside.apart import arguments, exceptions, handles
from autoresearch_bench.sandbox.inside.apart.answers import NUMBER_TYPES, AnswerEncoder, Drained
from autoresearch_bench.sandbox.inside.apart.kept_arrays import ReceivedArrays
from autoresearch_bench.sandbox.inside.apart.pipes import Bytes, Pipes
from autoresearch_bench.sandbox.inside.optional_numpy import np
from autoresearch_bench.sandbox.inside.protocol import PROGRAM_FILE
from autoresearch_bench.sandbox.inside.runners import errors, loading

_MAX_TRACE = 2000


class ProgramProcess:
    def __init__(self, pipes: Pipes, code: str, folder: str) -> None:
        self._pipes, self._code, self._folder = pipes, code, folder
        self._pid = os.getpid()
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._arrays, self._buffers = ReceivedArrays(), list[Bytes]()
        self._enums: dict[tuple[str, str], Any] = {}
        self._turn = threading.RLock()
        self._requests = {name[4:]: getattr(self, name) for name in dir(self) if name.startswith("_on_")}
        vars(arguments)["received"] = self._received
        handles.Handle._use = self._use

    def serve(self) -> tuple[Any, ...]:
        """Answers requests until one of the program's own is answered. Raises EOFError at the end."""
        while True:
            body, self._buffers = self._pipes.receive()
            encoder = AnswerEncoder(self._refer)
            try:
                message: tuple[Any, ...] = pickle.loads(body)
                if message[0] not in self._requests:
                    return message
                handles.forget_attributes()
                answer = encoder.dumps(["return", self._requests[message[0]](*message[1:])])
            except BaseException as error:
                encoder = AnswerEncoder(self._refer)
                answer = encoder.dumps(self._describe(error))
            if os.getpid() != self._pid:  # A process that the program forked may return here too.
                os._exit(0)
            with suppress(Exception):  # The program may have closed it.
                sys.stdout.flush()  # This process is killed when it is no longer needed.
            self._pipes.send(answer, encoder.buffers)

    def _on_load(self, preset: dict[str, Any]) -> int:
        module = sys.modules["candidate"] = ModuleType("candidate")
        vars(module).update(preset, __file__=f"{self._folder}/{PROGRAM_FILE}")
        exec(loading.compile_program(self._code), vars(module))
        return self._number(module)

    def _on_call(self, number: int, path: Any, args: Any, kwargs: Any, watched: list[int | str]) -> Any:
        function = reduce(getattr, path, self._objects[number])
        if not watched:
            return _result_of(function, args, kwargs)
        given = {place: args[place] if isinstance(place, int) else kwargs[place] for place in watched}
        before = {place: self._contents(value) for place, value in given.items()}
        result = _result_of(function, args, kwargs)
        return [result, {key: value for key, value in given.items() if self._contents(value) != before[key]}]

    def _on_flat_call(self, number: int, path: Any, described: list[Any]) -> Any:
        args = [self._received(*each) if type(each) is tuple else each for each in described]
        return _result_of(reduce(getattr, path, self._objects[number]), args, {})

    def _on_drawing_call(self, state: Any, *call: Any) -> list[Any]:
        """Makes a call with numpy's global generator in that state, and returns the state after it too."""
        listed: Any = state[0], state[1].tolist(), *state[2:]  # numpy reads a list much faster.
        np.random.set_state(listed)
        return [self._on_call(*call), *[*np.random.get_state()][1:]]

    def _on_get(self, number: int, path: Any) -> list[Any]:
        """Returns whether the attribute is a function or class, and then which, or else its value."""
        value = reduce(getattr, path, self._objects[number])
        if isinstance(value, handles.Handle) or not callable(value):
            return [False, value]
        return [True, isinstance(value, type)]

    def _on_set(self, number: int, name: str, value: Any) -> None:
        setattr(self._objects[number], name, value)

    def _on_names(self, number: int) -> list[str]:
        return [*vars(self._objects[number])]

    def _on_attributes(self, number: int) -> dict[str, Any]:
        value, found = self._objects[number], {}
        for name in {*dir(value)} - {*_methods(value.__class__)}:
            if not name.startswith("_") or name in getattr(value, "__dict__", ()):
                with suppress(Exception):
                    found[name] = getattr(value, name)
        return {name: found[name] for name in sorted(found) if not name.startswith("__")}

    def _on_signature(self, number: int, path: Any) -> list[Any]:
        slots = inspect.signature(reduce(getattr, path, self._objects[number])).parameters.values()
        return [[s.name, int(s.kind), {} if s.default is s.empty else {"default": s.default}] for s in slots]

    def _use(self, number: int, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Asks the evaluator for an attribute of a handle's object, or to apply an operator to it."""
        if os.getpid() != self._pid:
            raise RuntimeError("An object of the evaluator cannot be used in another process.")
        encoder = AnswerEncoder(self._refer)
        with self._turn:
            self._pipes.send(encoder.dumps(["use", number, name, [*args], kwargs]), encoder.buffers)
            kind, *details = self.serve()
        if kind == "return":
            return details[0]
        error = exceptions.rebuild(details[0], details[1], may_stop=True)
        vars(error)["evaluator_exception"] = details[2]
        raise error

    def _describe(self, error: BaseException) -> list[Any]:
        if isinstance(error, serialization.NotPlainError):
            error = TypeError(f"The result {error}.")
        failure = errors.program_raised(error, self._code)
        frames = traceback.extract_tb(error.__traceback__)
        trace = "\n".join(
            f'  File "{f.filename}", line {f.lineno}' for f in frames if f.filename == PROGRAM_FILE
        )
        own = vars(error).get("evaluator_exception")
        return [
            "raise",
            *exceptions.describe(error),
            trace[-_MAX_TRACE:],
            failure.outcome,
            failure.error,
            own,
        ]

    def _contents(self, value: Any) -> list[bytes]:
        encoder = AnswerEncoder(self._refer)
        return [encoder.dumps(value), *(buffer.tobytes() for buffer in encoder.buffers)]

    def _number(self, value: Any) -> int:
        number = self._numbers.setdefault(id(value), len(self._objects))
        if number == len(self._objects):
            self._objects.append(value)
        return number

    def _refer(self, value: Any) -> Any:
        if isinstance(value, handles.Handle):
            return {"handle": value._number}
        kind: Any = type(value)
        return {"object": [self._number(value), kind.__name__, _methods(kind), callable(value)]}

    def _received(self, kind: str, *details: Any) -> Any:
        """Builds what `arguments.received` stands for in a pickle."""
        match kind:
            case "array":
                index, slot, shape, dtype, order = details
                if slot is not None and index is not None:
                    self._arrays.keep(slot, self._buffers[index])
                data = self._buffers[index] if slot is None else self._arrays.copy(slot)
                return np.ndarray(shape, dtype, data, order=order)
            case "number":
                return NUMBER_TYPES[details[0]](details[1])
            case "handle":
                return handles.handle(*details)
            case "object":
                return reduce(getattr, details[1], self._objects[details[0]])
        return self._member(*details)

    def _member(self, module: str, class_name: str, name: str, members: Any, base: Any) -> Any:
        """Returns a member of the enum in that module, or of the program's own copy, or else of a new one."""
        if (module, class_name) not in self._enums:
            self._enums[module, class_name] = Enum(class_name, members, module=module, type=base)
            with suppress(Exception):
                self._enums[module, class_name] = getattr(import_module(module), class_name)
        own = getattr(sys.modules.get("candidate"), class_name, None)
        kind = own if name in getattr(own, "__members__", ()) else self._enums[module, class_name]
        return kind[name]  # type: ignore[index]


def _result_of(function: Any, args: Any, kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    is_lazy = hasattr(result, "__next__") and not isinstance(result, handles.Handle)
    return Drained(result) if is_lazy and not isinstance(function, type) else result


@cache
def _methods(kind: Any) -> list[str]:
    return [name for name in dir(kind) if not name.startswith("__") and callable(getattr(kind, name, None))]
