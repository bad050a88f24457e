"""Ctrl-C and SIGTERM, which both reach the code as KeyboardInterrupt."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_farewells: list[Callable[[], None]] = []


def on_stop(action: Callable[[], None]) -> None:
    """Have `action` done before a stopped command ends."""
    _farewells.append(action)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """End the process with a message, and with the status that a shell gives to the signal."""
    cause = signal.SIGINT

    def terminate(number: int, frame: FrameType | None) -> None:
        nonlocal cause  # Not on the exception, which Ray replaces with one of its own.
        cause = signal.SIGTERM
        raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except KeyboardInterrupt as stop:
        while _farewells:
            _farewells.pop()()
        advice = getattr(stop, "__notes__", ["To go on, run the same command."])
        print("\nStopped.", *advice, file=sys.stderr)
        sys.exit(128 + cause)
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def unwrapping_interrupts() -> Iterator[None]:
    """An interrupted `torch.save` or import raises an error of its own, which must not pass for a failure."""
    try:
        yield
    except Exception as error:
        cause = error.__context__
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        if cause:
            raise cause from None
        raise
