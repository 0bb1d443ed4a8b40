"""The `Sampler` base class, which also runs a `search` generator through `ask` and `tell`."""

import random
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from typing import Any, ClassVar

from autoresearch_bench.core import BenchError, Program, Request, Trial

_MAX_EMPTY_LISTS = 10_000
_NO_LIMIT = 2**31

SearchGenerator = Generator[Request | Sequence[Request], Any, None]
"""What `search` returns. It is sent a `Trial` for a request, and a list of them for a list."""


class Sampler:
    """The base class of search algorithms. Override `ask` and `tell`, or else `search`.

    The run calls `start` once, asks while fewer than `width` trials are open and `ask` returns a
    request, and tells each trial once. A sampler does no I/O and draws only from the `rng` that it is given,
    so the same history gives the same requests. That is all that resuming a run needs.
    """

    width: int = 1
    """How many trials may be asked for and not yet told. With `search`, the default is no limit."""
    finished: bool = False
    """If it is True when `ask` returns None with no trial open, the run ends."""
    initial: Program
    extra_settings: ClassVar[Mapping[str, Any]] = {}
    """For a plug-in: the keys that its Hydra option has besides the constructor's arguments."""
    _search_generator: SearchGenerator | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Lifts the default width for a class that overrides `search`, unless it or a base sets one."""
        super().__init_subclass__(**options)
        widths = [vars(base).get("width", _NO_LIMIT) for base in cls.__mro__ if base is not Sampler]
        if cls.search is not Sampler.search and all(width is _NO_LIMIT for width in widths):
            # Not inherited: to a subclass with its own `ask`, `search` is a helper like any other.
            cls.width = _NO_LIMIT if cls.ask is Sampler.ask else 1

    def start(self, initial: Program) -> None:
        """Receives the initial program, once, before the first `ask`."""
        self.initial = initial

    def ask(self, rng: random.Random) -> Request | None:
        """Returns the next request, or None to wait until an open trial is told."""
        if self._search_generator is None:
            # The generator keeps its rng for the whole run, so it must not share the caller's.
            generator = self.search(self.initial, random.Random(rng.getrandbits(64)))
            if not isinstance(generator, Generator):
                raise BenchError("`search` should be a generator: `yield` each request.")
            self._search_generator, self._search_requests = generator, deque[Request]()
            self._search_driver = _drive(self, generator, self._search_requests)
            next(self._search_driver)
        return self._search_requests.popleft() if self._search_requests else None

    def tell(self, trial: Trial) -> None:
        """Receives every trial, failures too. They come in the order of asking, unless `tell_order` says."""
        if self._search_generator:
            self._search_driver.send(trial)

    def search(self, initial: Program, rng: random.Random) -> SearchGenerator:
        """Runs the whole search as one generator. When it returns, the run is finished.

        Yield a request to get its trial, or a list of requests, which run at once, to get a list of trials.
        """
        raise NotImplementedError


def _drive(sampler: Sampler, search: SearchGenerator, queue: deque[Request]) -> Generator[None, Trial, None]:
    """Queues the requests that `search` yields, waits to be sent their trials, and passes those on."""
    answer: Trial | list[Trial] | None = None
    empty_lists = 0
    while empty_lists < _MAX_EMPTY_LISTS:
        try:
            yielded: Any = search.send(answer)
        except StopIteration:
            sampler.finished = True
            while True:  # A subclass may still tell the trials of its own requests.
                yield
        is_list = isinstance(yielded, (list, tuple))
        requests = yielded if is_list else [yielded]
        for request in requests:
            if not isinstance(request, Request):
                raise BenchError(
                    f"`search` yielded a {type(request).__name__}. "
                    "Yield a Proposal, a Question, a Candidate or a list of them."
                )
        queue += requests
        trials = []
        for _ in range(len(requests)):
            trials.append((yield))
        answer = sorted(trials, key=lambda trial: trial.index) if is_list else trials[0]
        empty_lists = 0 if trials else empty_lists + 1
    raise BenchError("`search` yields nothing but empty lists. Return, to finish the run.")
