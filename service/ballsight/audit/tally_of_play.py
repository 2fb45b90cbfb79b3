"""Counts what was played in a run."""

from collections import Counter

from ballsight_proto import BallState, Event


class PlayTally:
    def __init__(self) -> None:
        self._frames = self._tracked = 0
        self._events: dict[int, Event] = {}
        self._in_play: set[int] = set()  # the ids of the balls that ever were
        self._calls: dict[int, bool] = {}
        self._error_m: float | None = None

    def note(self, state: BallState) -> None:
        self._frames, self._tracked = self._frames + 1, self._tracked + bool(state.ball)
        self._events |= {event.id: event for event in state.events}
        self._in_play |= {state.ball.id} if state.ball else set()
        if (ball := state.ball) and ball.bounces_since_hit and ball.is_in is not None:
            self._calls[ball.shot_id] = ball.is_in
        self._error_m = state.health.landing_error_m if state.health else None

    def sentence(self) -> str:
        events = Counter(event.kind for event in self._events.values() if event.ball_id in self._in_play)
        calls = Counter(self._calls.values())
        parts = [f"A ball was tracked in {self._tracked} of {self._frames} frames."]
        if events["hit"] or events["bounce"]:
            parts.append(f"Hits: {events['hit']}. Bounces: {events['bounce']}. In: {calls[True]}. Out: {calls[False]}.")
        if self._error_m is not None:
            parts.append(f"0.35 s ahead, the last landings were {self._error_m:.2f} m from their bounces (median).")
        return " ".join(parts)
