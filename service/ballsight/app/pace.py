"""Keeps the service up with its camera, and notices when it cannot."""

import time
from collections import deque
from collections.abc import Callable

from ballsight.camera.source import Source
from ballsight.detect.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight_proto import BallState

WINDOW_S = 2.0
MAX_HURRIED = 2  # frames running, so a new ball is found that many frames later at worst
RECENT_SEARCHES = 3  # the slowest of these foretells the next: load comes in spells
MAX_SHARE = 0.1  # of a window's frames; any computer stalls now and then


class Headroom:
    """Says when the search for new balls would keep the next frame waiting. A late frame is late for every ball."""

    def __init__(self, fps: float, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self._period_ns, self._clock = 1e9 / fps, clock
        self._recent_ns = deque([0], maxlen=RECENT_SEARCHES)  # what settling took, when it included the search
        self._hurried = 0  # frames running

    def settle(self, pipeline: Pipeline[Perception], t_arrival_ns: int | None) -> None:
        """A frame without an instant of arrival is never hurried."""
        t_start_ns = self._clock()
        short = t_arrival_ns is not None and t_start_ns + max(self._recent_ns) > t_arrival_ns + self._period_ns
        self._hurried = self._hurried + 1 if short and self._hurried < MAX_HURRIED else 0
        pipeline.settle(hurry=self._hurried > 0)
        if not self._hurried:
            self._recent_ns.append(self._clock() - t_start_ns)


class PaceWatch:
    """Its warnings are the source's, and last until a whole window has been well."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first: BallState | None = None
        self._states = self._expired = 0

    def note(self, state: BallState) -> None:
        """Of a state as it was published."""
        if state.t_capture_ns is None or state.frame is None or not state.valid_for_ns:
            self._first = None
            return
        if not (first := self._first):
            self._first, self._states, self._expired = state, 0, 0
            return
        self._states += 1
        self._expired += (state.t_publish_ns or 0) > state.t_capture_ns + state.valid_for_ns
        assert first.t_capture_ns is not None and first.frame is not None
        if state.t_capture_ns - first.t_capture_ns < WINDOW_S * 1e9:
            return
        self._judge("dropping_frames", 1 - self._states / (state.frame - first.frame), "frames were dropped")
        self._judge("states_expired", self._expired / self._states, "states had expired when they were sent")
        self._first = None

    def _judge(self, name: str, share: float, what: str) -> None:
        if share > MAX_SHARE:
            self._source.warn(name, f"{share:.0%} of the {what}: free the computer, or see ballsight bench")
        else:
            self._source.end_warning(name)
