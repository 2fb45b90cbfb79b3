"""Keeps a background thread off the interpreter and the processor while a message is being made."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# It stops this long before a frame is due, and goes on this long after the frame came, when the message has arrived.
BEFORE_S, AFTER_S = 0.002, 0.004
MAX_SHARE = 0.6  # of the time between frames, so that the work gets done at any frame rate


class GivingWay:
    """A lower priority would not do: a thread that is starved while it holds the interpreter stalls every other."""

    def __init__(self) -> None:
        self._t_frame_s, self._period_s = 0.0, 0.0

    def note_frame(self) -> None:
        now_s = time.monotonic()
        self._t_frame_s, self._period_s = now_s, now_s - self._t_frame_s

    @contextmanager
    def in_this_thread(self) -> Iterator[None]:
        sys.setprofile(self._pause)  # which is called around every function
        try:
            yield
        finally:
            sys.setprofile(None)

    def _pause(self, *_: object) -> None:
        while (pause_s := self._pause_s(time.monotonic() - self._t_frame_s)) > 0:
            time.sleep(pause_s)

    def _pause_s(self, since_frame_s: float) -> float:
        scale = min(1.0, MAX_SHARE * self._period_s / (BEFORE_S + AFTER_S))
        due = since_frame_s > self._period_s - scale * BEFORE_S
        return due * self._period_s + scale * AFTER_S - since_frame_s
