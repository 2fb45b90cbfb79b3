"""Keeps a background thread off the interpreter while the frame loop has work to do."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

PATIENCE_S = 1.0  # then it stops waiting, so that its work gets done on a computer that is never idle
DUE_SHARE = 0.06  # of the time between frames: it also waits this long on each side of the instant when a frame is due
NAP_S = 0.001


class GivingWay:
    """A lower priority would not do: a thread that is starved while it holds the interpreter stalls every other."""

    def __init__(self) -> None:
        self._t_frame_s, self._period_s, self._busy = 0.0, 0.0, False

    def note_frame(self) -> None:
        now_s = time.monotonic()
        self._t_frame_s, self._period_s, self._busy = now_s, now_s - self._t_frame_s, True

    def note_idle(self) -> None:
        self._busy = False

    @contextmanager
    def in_this_thread(self) -> Iterator[None]:
        sys.setprofile(partial(self._pause, time.monotonic() + PATIENCE_S))  # which is called around every function
        try:
            yield
        finally:
            sys.setprofile(None)

    def _pause(self, t_last_s: float, *_: object) -> None:
        while (now_s := time.monotonic()) < t_last_s:
            is_due = abs(now_s - self._t_frame_s - self._period_s) < DUE_SHARE * self._period_s
            if not (self._busy or is_due):
                return
            time.sleep(NAP_S)
