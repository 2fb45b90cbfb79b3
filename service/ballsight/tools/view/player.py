"""Gives the live page any instant of a recording."""

import json
import threading
from collections.abc import Iterator

import numpy as np

from ballsight.publish.preview import preview_of
from ballsight.record.excerpts import Excerpts
from ballsight.record.reader import Entry, Recording
from ballsight.tools.view.monitor import for_page

READ_ON_NS = 700_000_000  # further ahead, it is quicker to start again at a key frame


class Player:
    def __init__(self, recording: Recording) -> None:
        self._excerpts, self._name, self._lock = Excerpts(recording), recording.path.name, threading.Lock()
        self._coming: Iterator[tuple[Entry, np.ndarray | None]] = iter(())
        self._entry: Entry | None = None
        self._picture: tuple[Entry, np.ndarray] | None = None
        self._t_asked_ns = -(2**62)

    def snapshot(self, body: bytes = b"0") -> bytes:
        """`body` is the seconds into the recording."""
        start_ns, end_ns = self._excerpts.span_ns
        try:
            t_ns = min(start_ns + max(0, round(float(body) * 1e9)), end_ns)
        except ValueError, OverflowError:
            t_ns = start_ns
        with self._lock:
            self._move_to(t_ns)
            picture = None
            if self._picture and (seen := self._picture[0].observation):
                found = [dict(one) for one in (*seen.detections, *seen.late) if not one.scenery]
                picture = preview_of(self._picture[1], bool(self._excerpts.calibration), found)
            shown = for_page(self._entry.state if self._entry else None, picture)
        return json.dumps(shown | {"endpoint": self._name, "duration_s": (end_ns - start_ns) / 1e9}).encode()

    def _move_to(self, t_ns: int) -> None:
        if not 0 <= t_ns - self._t_asked_ns < READ_ON_NS:
            self._coming, self._entry, self._picture = self._excerpts.starting(t_ns), None, None
        self._t_asked_ns = t_ns
        while (not self._entry or (self._entry.state.t_publish_ns or 0) < t_ns) and (one := next(self._coming, None)):
            self._entry, image = one
            self._picture = self._picture if image is None else (self._entry, image)
