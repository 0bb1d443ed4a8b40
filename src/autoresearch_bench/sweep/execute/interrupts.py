"""Runs a coroutine so that Ctrl-C and SIGTERM cancel it, also where an event loop is running already."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_interruptibly(work: Callable[[], Coroutine[None, None, None]]) -> int | None:
    """Runs the work, and returns the signal that cancelled it, if any. Later signals are ignored."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            loop.call_soon_threadsafe(task.cancel)

    def run() -> None:
        asyncio.set_event_loop(loop)
        try:
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
        finally:
            if leftovers := asyncio.all_tasks(loop):
                for leftover in leftovers:
                    leftover.cancel()
                loop.run_until_complete(asyncio.gather(*leftovers, return_exceptions=True))

    numbers = [*_SIGNALS] if threading.current_thread() is threading.main_thread() else []
    if numbers and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # As under nohup.
        numbers.remove(signal.SIGHUP)
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        with ThreadPoolExecutor(1, thread_name_prefix="driver") as executor:
            running = executor.submit(run)
            # A signal that lands on another thread is handled only when this one wakes.
            while not wait([running], timeout=0.2).done:
                pass
            running.result()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
        loop.close()
    return received[0] if received else None
