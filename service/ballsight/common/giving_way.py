"""Keeps a background thread off the interpreter while the frame loop has work to do."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# As shares of the time between frames. It waits no longer for the loop, so that it gets done on a busy computer too;
# and it stops this long on each side of the instant at which a frame is due.
MAX_BUSY_SHARE, DUE_SHARE = 0.7, 0.06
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
        sys.setprofile(self._pause)  # which is called around every function
        try:
            yield
        finally:
            sys.setprofile(None)

    def _pause(self, *_: object) -> None:
        while True:
            since_s, period_s = time.monotonic() - self._t_frame_s, self._period_s
            if (
                not (self._busy and since_s < MAX_BUSY_SHARE * period_s)
                and abs(since_s - period_s) >= DUE_SHARE * period_s
            ):
                return
            time.sleep(NAP_S)
