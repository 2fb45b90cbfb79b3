"""What tracking in pixels and in the court share: association, probation, coasting and succession.

A hit is not modelled. The old track rejects the ball's new places, a new track starts on them, and
when the two are found to meet, the heir takes over the elder's id.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ballsight.frame import LEFT, Detection, Hint
from ballsight.track.ledger import Ledger
from ballsight_proto import Ball

MAX_TRACKS = 12
MAX_OTHERS = 6  # keeps a message under 16 kB
MAX_FTOC_RUN = 6  # frames: without the detector's word, FTOC drifts onto any moving thing
PROBATION_MISSES = 2
DOUBTFUL_SHARE = 0.65
Recover = Callable[[Hint], Detection | None]


def size_mismatch(one_px: float, other_px: float) -> float:
    """The log ratio of two diameters, softened because blur hides the size of a small ball."""
    return abs(math.log((one_px + 3) / (other_px + 3)))


class Track(ABC):
    def __init__(self, t_ns: int, seen: Sequence[Detection]) -> None:
        self.id: int | None = None  # given at confirmation
        self.shot_id = 0
        self.t_born_ns = self.t_ns = t_ns
        self.hints: list[Hint] = []
        self.sightings = self.misses = self.ftoc_run = 0
        self.belief = max(one.confidence for one in seen)  # a running mean of the detector's confidence
        self.colour = seen[0].colour
        self.note(seen)

    def note(self, seen: Sequence[Detection]) -> None:
        self.seen, self.last_seen, self.t_measured_ns = seen, seen[0], self.t_ns
        self.sightings, self.misses = self.sightings + 1, 0
        detected = [one.confidence for one in seen if one.source != "ftoc"]
        self.ftoc_run = 0 if detected else self.ftoc_run + 1
        self.belief += (max(detected, default=0.0) - self.belief) / min(self.sightings, 6)

    @property
    def unseen_s(self) -> float:
        return (self.t_ns - self.t_measured_ns) / 1e9

    @abstractmethod
    def predict(self, t_ns: int) -> list[Hint]:
        """Move on to `t_ns`, and say where each eye should find the ball."""

    @abstractmethod
    def update(self, seen: Sequence[Detection]) -> bool:
        """Take in at most one detection an eye, left first; False if they do not fit."""

    @abstractmethod
    def is_convincing(self) -> bool:
        """Whether it has served its probation."""

    @abstractmethod
    def is_over(self) -> bool:
        """Whether it has coasted for too long, or has come to rest."""

    @abstractmethod
    def claim(self) -> float:
        """How strongly this is the ball in play; 0 if it cannot be."""

    def describe(self, in_play: bool) -> dict[str, Any]:
        keys: dict[str, Any] = {"id": self.id, "shot_id": self.shot_id, "t_measured_ns": self.t_measured_ns}
        keys["colour"] = self.colour or None
        keys["source"] = self.seen[0].source if self.seen else "coast"
        if self.seen and self.seen[0].eye == LEFT:
            left = self.seen[0]
            keys |= {"pixel": (left.u_px, left.v_px), "diameter_px": left.diameter_px, "confidence": left.confidence}
        return keys


AnyTrack = TypeVar("AnyTrack", bound=Track)


class Tracker(ABC, Generic[AnyTrack]):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tracks: list[AnyTrack] = []
        self._in_play: int | None = None

    @abstractmethod
    def _start(self, t_ns: int, detections: list[Detection], room: int) -> list[AnyTrack]:
        """At most `room` new tracks from detections that no track took."""

    @abstractmethod
    def _succession_cost(self, elder: AnyTrack, heir: AnyTrack) -> float:
        """Under 1 if `heir` may be `elder`'s ball after a change of course."""

    @abstractmethod
    def _succeed(self, elder: AnyTrack, heir: AnyTrack) -> None:
        """Hand over what is the tracker's own to hand over."""

    @abstractmethod
    def _end(self, track: AnyTrack) -> None:
        """A confirmed track is lost."""

    def predict(self, t_ns: int) -> list[Hint]:
        """Where to look, the likeliest tracks first."""
        for track in self._tracks:
            track.t_ns, track.seen = t_ns, ()
        self._drop(lambda track: track.is_over())
        self._tracks.sort(key=lambda track: (not track.id, track.id != self._in_play, -track.belief))
        for track in self._tracks:
            track.hints = track.predict(t_ns)
        return [hint for track in self._tracks for hint in track.hints]

    def update(self, t_ns: int, detections: Sequence[Detection], recover: Recover) -> None:
        free, doubtful = list(detections), {}
        # Sure tracks choose first. What they then reject is left for their heirs.
        sure = [track for track in self._tracks if track.id and track.misses <= 2]
        for tracks in (sure, [track for track in self._tracks if track not in sure]):
            for track, seen in _associate(tracks, free).items():
                # At a bounce the ball's shadow or reflection goes on where the ball was heading: an heir comes first.
                if track.id and max(one.confidence for one in seen) < DOUBTFUL_SHARE * track.belief:
                    doubtful[track] = seen
                elif not self._measure(track, seen, recover):
                    continue
                free = [one for one in free if one not in seen]
        self.adopt(t_ns, free)
        for elder in [track for track in self._tracks if track.id and not track.seen]:
            heirs = [track for track in self._tracks if not track.id and track.t_born_ns > elder.t_measured_ns]
            heirs = [heir for heir in heirs if heir.colour == elder.colour]
            costs = [self._succession_cost(elder, heir) if heir.seen else math.inf for heir in heirs]
            if costs and min(costs) < 1:
                heir = heirs[costs.index(min(costs))]
                heir.id, heir.shot_id = elder.id, elder.shot_id
                self._succeed(elder, heir)
                self._tracks.remove(elder)
            else:
                self._measure(elder, doubtful.get(elder, []), recover)
        for track in self._tracks:
            track.misses += not track.seen
            if not track.id and track.seen and track.is_convincing():
                track.id, track.shot_id = next(self._ledger.ball_ids), next(self._ledger.shot_ids)
        self._drop(lambda track: not track.id and track.misses >= PROBATION_MISSES)

    def adopt(self, t_ns: int, detections: list[Detection]) -> None:
        """Start tracks, on probation, from detections that belong to none."""
        self._tracks += self._start(
            t_ns, [one for one in detections if not one.scenery], MAX_TRACKS - len(self._tracks)
        )

    def _drop(self, unwanted: Callable[[AnyTrack], bool]) -> None:
        for track in list(filter(unwanted, self._tracks)):
            self._tracks.remove(track)
            if track.id:
                self._end(track)

    @staticmethod
    def _measure(track: Track, seen: list[Detection], recover: Recover) -> bool:
        if track.id and (seen or (track.ftoc_run < MAX_FTOC_RUN and track.misses < 3)):
            missing = [hint for hint in track.hints if all(one.eye != hint.eye for one in seen)]
            seen = [*seen, *filter(None, map(recover, missing))]
        if not seen or not track.update(sorted(seen)):
            return False
        track.note(sorted(seen))
        return True

    def report(self) -> tuple[Ball | None, tuple[Ball, ...]]:
        """The ball in play, and the other confirmed ones."""
        # The holder keeps the title unless clearly beaten, so that the robot's target does not flicker.
        claims = [(t.claim() * (1.3 if t.id == self._in_play else 1), t) for t in self._tracks if t.id]
        claims.sort(key=lambda pair: -pair[0])
        ball = None
        if claims and claims[0][0] > 0:
            ball = Ball.model_validate(claims.pop(0)[1].describe(in_play=True))
        self._in_play = ball.id if ball else None
        return ball, tuple(Ball.model_validate(track.describe(in_play=False)) for _, track in claims[:MAX_OTHERS])

    def measured(self, ball_id: int | None = None) -> list[Detection]:
        """This frame's detections of one confirmed ball, or of all."""
        return [one for track in self._tracks if track.id and ball_id in (None, track.id) for one in track.seen]


def _associate(tracks: Sequence[AnyTrack], detections: Sequence[Detection]) -> dict[AnyTrack, list[Detection]]:
    """At most one detection for each eye of each track, the likeliest pairs first."""
    pairs = []
    for index, track in enumerate(tracks):
        for hint, one in itertools.product(track.hints, detections):
            if (one.scenery and not track.id) or (one.colour and one.colour != track.colour):
                continue
            if one.eye == hint.eye and (off := math.dist(one[1:3], hint[1:3]) / hint.gate_px) < 1:
                resized = size_mismatch(one.diameter_px, hint.diameter_px)
                if resized < 0.7:
                    cost = 3 * off**2 + math.log(hint.gate_px) + 2 * resized - 2 * math.log(one.confidence)
                    pairs.append((cost, index, one))
    taken: dict[AnyTrack, list[Detection]] = {}
    used = set()
    for _, index, one in sorted(pairs):
        if one not in used and all(other.eye != one.eye for other in taken.get(tracks[index], ())):
            taken.setdefault(tracks[index], []).append(one)
            used.add(one)
    return taken
