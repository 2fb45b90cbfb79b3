"""Hands out a run's ids, and remembers its recent events."""

import itertools
from collections import deque
from typing import Any

import numpy as np

from ballsight_proto import Event

REPEAT_NS = 1_000_000_000  # so that a subscriber that skips messages loses no event
MAX_EVENTS = 16  # keeps a message under 16 kB


class Ledger:
    def __init__(self) -> None:
        self.ball_ids, self.shot_ids = itertools.count(1), itertools.count(1)
        self._event_ids = itertools.count(1)
        self._events: deque[tuple[int, Event]] = deque(maxlen=MAX_EVENTS)
        self.now_ns = 0

    def advance(self, t_ns: int) -> None:
        self.now_ns = t_ns
        while self._events and self._events[0][0] + REPEAT_NS < t_ns:
            self._events.popleft()

    def record(self, kind: str, ball_id: int, t_ns: int, position_m: np.ndarray | None, **details: Any) -> None:
        position = None if position_m is None else position_m.tolist()
        event = Event(id=next(self._event_ids), kind=kind, ball_id=ball_id, t_ns=t_ns, position=position, **details)
        self._events.append((self.now_ns, event))

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(event for _, event in self._events)
