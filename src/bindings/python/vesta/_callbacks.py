"""Python code that the library calls during a minimization: progress, and Ctrl-C."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from . import _library as c
from ._errors import error_for

# Those whose handlers commonly raise: Ctrl-C, a request to end, and a time-out.
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGALRM


class Progress(NamedTuple):
    """The state after a step, taken or not. Iteration 0 is the start."""

    iteration: int
    accepted: bool
    cost: float
    gradient_norm: float
    step_norm: float
    radius: float
    seconds: float

    @classmethod
    def of(cls, state: c.Progress) -> "Progress":
        return cls(
            state.iteration,
            bool(state.accepted),
            *(getattr(state, name) for name in cls._fields[2:]),
        )


def print_progress(state: Progress) -> None:
    if state.iteration == 0:
        print("step  cost          gradient  length    radius    seconds")
    print(
        f"{state.iteration:4}  {state.cost:12.6e}  {state.gradient_norm:8.2e}  "
        f"{state.step_norm:8.2e}  {state.radius:8.2e}  {state.seconds:7.3f}"
        + ("" if state.accepted else "  rejected"),
        flush=True,
    )


class Callbacks:
    """Carries an exception from a callback past the library, which ctypes would only print.

    Python runs a signal's handler at the first line of the next callback, which no `try` covers.
    So for the length of a call the handlers are wrapped, and what they raise there is kept too.
    """

    def __init__(self) -> None:
        self._raised: BaseException | None = None
        self._is_covered = False

    def guard(self, function: Callable[[Any], int]) -> Callable[[object, Any], int]:
        """Makes a C callback's body from a function of its struct, which returns a status."""

        def guarded(_: object, pointer: Any) -> int:
            status = c.CANCELLED
            try:
                try:
                    self._is_covered = True
                    if self._raised is None:
                        status = function(pointer.contents)
                finally:
                    self._is_covered = False
            except BaseException as error:
                self._raised = error
            return status

        return guarded

    def _wrap(self, handler: Callable[..., object]) -> Callable[..., None]:
        def wrapped(number: int, frame: FrameType | None) -> None:
            try:
                handler(number, frame)
            except BaseException as error:
                if self._is_covered:
                    raise
                self._raised = error

        return wrapped

    def minimize(self, function: Callable[..., int], *arguments: object) -> tuple[int, str]:
        """Returns a status that leaves a result, with its message, and raises any other."""
        replaced = []
        try:
            for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    replaced.append((number, handler, wrapped := self._wrap(handler)))
                    signal.signal(number, wrapped)
            status = function(*arguments)
            message = "" if status == c.OK else c.error_message().decode()
        finally:
            for number, handler, wrapped in replaced:
                if signal.getsignal(number) is wrapped:
                    signal.signal(number, handler)
        if self._raised is not None:
            try:
                raise self._raised
            finally:
                self._raised = None
        if status not in (c.OK, c.NOT_CONVERGED, c.CANCELLED):
            raise error_for(status, message)
        return status, message
