"""What tracking in pixels and in the court share: association, confirmation, coasting and succession.

A track is tentative until it is confirmed, and only then has an id. A hit is not modelled. The old track rejects the
ball's new places and a new track starts on them. When the two are found to meet, the successor takes over the
predecessor's id.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ballsight.config.settings import InterceptSettings
from ballsight.geometry.frame import LEFT, Detection, Hint
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.reports import CameraReport
from ballsight.track.ledger import Ledger
from ballsight_proto import Ball, Knot

MAX_TRACKS = 12  # bounds the time of a frame
MAX_OTHERS = 6  # keeps a message under 16 kB
CONFIRM_MEASUREMENTS = 3  # any two points lie on a flight; the third tests it
CONFIDENCE_MEASUREMENTS = 6  # the mean confidence follows this many, so that one faint detection does not end a track
WEAK_SHARE = 0.65  # of a track's mean confidence; a weaker detection may be the ball's shadow or reflection
HOLDER_BONUS = 1.3  # on the priority of the ball in play, so that the robot's target does not flicker
SIZE_BLUR_PX = 3.0  # blur hides the size of a ball this small
MAX_SIZE_MISMATCH = 0.7  # log ratio: a detection of half or twice the expected size is another object
# The terms of a match's cost, which is roughly minus its log likelihood.
DISTANCE_WEIGHT, SIZE_WEIGHT, CONFIDENCE_WEIGHT = 3.0, 2.0, 2.0

Recover = Callable[[Hint], Detection | None]
Keys = dict[str, Any]  # some keys of a message


class Patience(NamedTuple):
    """How long a track may go without the detector."""

    tentative_s: float  # a tentative track that is missed for longer is dropped
    recent_s: float  # a confirmed one that is missed for longer has too wide a gate to choose first, or for FTOC
    ftoc_s: float  # FTOC alone would drift onto any moving thing after this
    ftoc_gate_diameters: float = math.inf  # in a wider gate, the nearest blob is seldom the ball


def size_mismatch(one_px: float, other_px: float) -> float:
    """The log ratio of two diameters, softened for small balls."""
    return abs(math.log((one_px + SIZE_BLUR_PX) / (other_px + SIZE_BLUR_PX)))


class Track(ABC):
    def __init__(self, t_ns: int, seen: Sequence[Detection]) -> None:
        self.id: int | None = None  # given at confirmation
        self.shot_id = 0
        self.t_born_ns = self.t_ns = self.t_heard_ns = t_ns  # the last: when the newest measurement came in
        self._step_s = self.on_ftoc_s = 0.0  # since the last frame; covered by FTOC alone since the last detection
        self.hints: list[Hint] = []
        self.measurements, self.missed_s = 0, 0.0
        self.contested = False  # a tentative track may be this ball after a hit
        self.mean_confidence = max(one.confidence for one in seen)
        self.colour = seen[0].colour
        self.seen = seen  # in this frame
        self._note(seen)

    def advance(self, view: Viewpoint) -> None:
        """Move on to this frame, and work out where each eye should find the ball."""
        self._step_s = (view.t_ns - self.t_ns) / 1e9
        self.t_ns, self.seen, self.contested = view.t_ns, (), False
        self.hints = self._predict(view)

    def measure(self, seen: Sequence[Detection]) -> bool:
        """Take in at most one detection an eye, left first. False if they do not fit."""
        if used := self._update(seen):
            self._note(used)
        return bool(used)

    def end_frame(self) -> None:
        self.missed_s = (self.t_ns - self.t_heard_ns) / 1e9

    def _note(self, seen: Sequence[Detection]) -> None:
        self.seen, self.last_seen, self.t_measured_ns = seen, seen[0], self.t_ns
        self.measurements += 1
        self._note_heard()
        self.missed_s = 0.0  # from the last measurement to the last frame that was searched in vain
        detected = [one.confidence for one in seen if one.source != "ftoc"]
        self.on_ftoc_s = 0.0 if detected else self.on_ftoc_s + self._step_s
        weight = min(self.measurements, CONFIDENCE_MEASUREMENTS)
        self.mean_confidence += (max(detected, default=0.0) - self.mean_confidence) / weight

    def _note_heard(self) -> None:
        self.t_heard_ns = self.t_ns
        self.gap_s = self.missed_s  # for how long it had been missing before this measurement

    @property
    def is_fresh(self) -> bool:
        """Whether any camera has measured it since it was moved on."""
        return self.t_heard_ns == self.t_ns

    @property
    def is_established(self) -> bool:
        """Whether it keeps its place when there are too many tracks."""
        return bool(self.id)

    @property
    def unseen_s(self) -> float:
        return (self.t_ns - self.t_measured_ns) / 1e9

    @abstractmethod
    def _predict(self, view: Viewpoint) -> list[Hint]: ...

    @abstractmethod
    def _update(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        """Returns those that it used."""

    @abstractmethod
    def is_convincing(self) -> bool:
        """Whether a tentative track may be confirmed."""

    @abstractmethod
    def is_over(self, t_ns: int) -> bool:
        """Whether by then it has coasted for too long, or has come to rest."""

    @abstractmethod
    def priority(self, intercept: InterceptSettings) -> float:
        """How strongly this is the ball in play; 0 if it cannot be."""

    def as_other(self, intercept: InterceptSettings) -> Ball:
        return Ball.model_validate(self.describe(intercept) | {"path": None})

    def describe(self, intercept: InterceptSettings) -> Keys:
        keys: Keys = {"id": self.id, "shot_id": self.shot_id, "t_measured_ns": self.t_measured_ns}
        keys["colour"] = self.colour or None
        keys["source"] = self.seen[0].source if self.seen else "coast"
        if self.seen and self.seen[0].eye == LEFT:
            left = self.seen[0]
            keys |= {"pixel": (left.u_px, left.v_px), "diameter_px": left.diameter_px, "confidence": left.confidence}
        return keys


class MultiTracker[AnyTrack: Track](ABC):
    """For each frame: `predict`, `update`, `conclude`; and once the answer is out, `resume` and `catch_up`."""

    patience: Patience

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._tracks: list[AnyTrack] = []
        self._in_play: int | None = None

    @abstractmethod
    def _start(self, view: Viewpoint, detections: list[Detection], room: int) -> list[AnyTrack]:
        """At most `room` new tracks from detections that no track took."""

    @abstractmethod
    def _succession_cost(self, predecessor: AnyTrack, successor: AnyTrack) -> float:
        """Under 1 if `successor` may be `predecessor`'s ball after a change of course."""

    def _may_succeed(self, successor: AnyTrack) -> bool:
        """Whether it has been seen enough to take over an id. Until then it only contests one."""
        return True

    @abstractmethod
    def _hand_over(self, predecessor: AnyTrack, successor: AnyTrack) -> None:
        """Pass on whatever else than the ids should outlive the predecessor."""

    @abstractmethod
    def _end(self, track: AnyTrack) -> None:
        """A confirmed track is lost."""

    @abstractmethod
    def repeat(self, view: Viewpoint) -> None:
        """In place of `predict` and `update`, for a picture that repeats the last."""

    def health(self) -> Keys:
        return {}

    def trust_offset(self, sigma_px: float) -> None:
        """The rigs from now on are others, and their disparity offset is known this well."""

    def move_offset(self, change_px: float) -> None:
        """The rigs from now on allow for this much more of the disparity offset."""

    def check_offset(self, offset_px: float, sigma_px: float) -> None:
        """An independent measurement of the disparity offset that is left."""

    def reset(self) -> None:
        """Forget everything, as after a failure that may have left it half changed."""
        for track in self._tracks:
            if track.id:
                self._ledger.record("lost", track.id, track.t_measured_ns, None)
        self._tracks, self._in_play = [], None

    def predict(self, view: Viewpoint) -> list[Hint]:
        """Where to look, the likeliest tracks first."""
        self._drop(lambda track: track.is_over(view.t_ns))
        self._tracks.sort(
            key=lambda one: (not (one.id and one.id == self._in_play), not one.seen, -one.mean_confidence)
        )
        return self._advance(view, self._urgent())

    def _urgent(self) -> list[AnyTrack]:
        """The tracks that the message waits for."""
        return self._tracks

    def _advance(self, view: Viewpoint, tracks: Sequence[AnyTrack]) -> list[Hint]:
        for track in tracks:
            track.advance(view)
        return [hint for track in tracks for hint in track.hints]

    def resume(self, view: Viewpoint) -> list[Hint]:
        """Where to look for the tracks that have waited."""
        return []

    def catch_up(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        """With what was found once the answer was out."""

    def hear(self, t_ns: int, reports: Sequence[CameraReport]) -> None:
        """What other cameras have sent since the frame before the one at `t_ns`."""

    def cues(self) -> tuple[Knot, ...]:
        """For other cameras, the balls that matter."""
        return ()

    def update(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        free, weak = self._assign(self._tracks, detections, recover)
        self._adopt(view, free)
        self._review(self._tracks, weak, recover)
        for track in self._tracks:
            track.end_frame()
        self._drop(lambda track: not track.id and track.missed_s > self.patience.tentative_s)

    def _review(self, tracks: Sequence[AnyTrack], weak: dict[AnyTrack, list[Detection]], recover: Recover) -> None:
        """Finds each missing ball's successor, or else makes do with less; and confirms new balls."""
        for track in [track for track in tracks if track.id and not track.is_fresh]:
            if not self._replace(track, tracks):
                self._measure(track, weak.get(track, []), recover)
        for track in tracks:
            if not track.id and track.is_fresh and track.is_convincing():
                track.id, track.shot_id = self._new_id(), next(self._ledger.shot_ids)

    def _new_id(self) -> int:
        return next(self._ledger.ball_ids)

    def _assign(
        self, tracks: Sequence[AnyTrack], detections: Sequence[Detection], recover: Recover
    ) -> tuple[list[Detection], dict[AnyTrack, list[Detection]]]:
        """Gives each track its detections. Returns those that are left, and the weak ones that were held back."""
        free, weak, unseen = list(detections), {}, [track for track in tracks if not track.seen]
        # Confirmed, recent tracks choose first. What they then reject is left for their successors.
        first = [track for track in unseen if track.id and track.missed_s < self.patience.recent_s]
        for choosing in (first, [track for track in unseen if track not in first]):
            for track, seen in _associate(choosing, free).items():
                # At a bounce the ball's shadow goes on where the ball was heading, so a successor is tried first.
                if track.id and max(one.confidence for one in seen) < WEAK_SHARE * track.mean_confidence:
                    weak[track] = seen
                elif not self._measure(track, seen, recover):
                    continue
                free = [one for one in free if one not in seen]
        return free, weak

    def _replace(self, predecessor: AnyTrack, tracks: Sequence[AnyTrack]) -> bool:
        """Hands a missing track's id to the tentative track that best continues it, if there is one."""
        costs = {
            track: cost
            for track in tracks
            if not track.id and track.is_fresh and track.colour == predecessor.colour
            if track.t_born_ns > predecessor.t_measured_ns and (cost := self._succession_cost(predecessor, track)) < 1
        }
        predecessor.contested = bool(costs)
        if not (successor := min(filter(self._may_succeed, costs), key=costs.__getitem__, default=None)):
            return False
        successor.id, successor.shot_id = predecessor.id, predecessor.shot_id
        self._hand_over(predecessor, successor)
        self._tracks.remove(predecessor)
        return True

    def _adopt(self, view: Viewpoint, detections: list[Detection]) -> None:
        """Start tentative tracks from detections that belong to none."""
        moving = [one for one in detections if not one.scenery]
        self._tracks += self._start(view, moving, max(1, MAX_TRACKS - len(self._tracks)))
        if len(self._tracks) > MAX_TRACKS:  # clutter must not keep a new ball out
            least = min(self._tracks, key=lambda one: (one.is_established, one.is_fresh, one.mean_confidence))
            self._drop(lambda track: track is least)

    def _drop(self, unwanted: Callable[[AnyTrack], bool]) -> None:
        for track in list(filter(unwanted, self._tracks)):
            self._tracks.remove(track)
            if track.id:
                self._end(track)

    def _measure(self, track: Track, seen: list[Detection], recover: Recover) -> bool:
        patience = self.patience
        if track.id and (seen or (track.on_ftoc_s < patience.ftoc_s and track.missed_s < patience.recent_s)):
            narrow = [hint for hint in track.hints if hint.gate_px < patience.ftoc_gate_diameters * hint.diameter_px]
            missing = [hint for hint in narrow if all(one.eye != hint.eye for one in seen)]
            seen = [*seen, *filter(None, map(recover, missing))]
        return bool(seen) and track.measure(sorted(seen))

    def conclude(self, intercept: InterceptSettings) -> tuple[Ball | None, tuple[Ball, ...]]:
        """Chooses the ball in play and renews the forecasts. Returns that ball, and the other confirmed ones."""
        return self._conclude(self._tracks, intercept)

    def _claim(self, track: AnyTrack) -> float:
        """A ball that has gone missing may stay in play, but it cannot come into play.

        Nor can it when it has been found again only once, since by then its gate was wide enough to catch clutter.
        """
        if track.id == self._in_play:
            return HOLDER_BONUS
        return float(max(track.gap_s, 0.0 if track.is_fresh else track.missed_s) < self.patience.recent_s)

    def _ranked(self, tracks: Sequence[AnyTrack], intercept: InterceptSettings) -> dict[AnyTrack, float]:
        """The confirmed ones with their priorities, the highest first."""
        priorities = [(track, track.priority(intercept) * self._claim(track)) for track in tracks if track.id]
        return dict(sorted(priorities, key=lambda pair: -pair[1]))

    def _conclude(
        self, tracks: Sequence[AnyTrack], intercept: InterceptSettings
    ) -> tuple[Ball | None, tuple[Ball, ...]]:
        ranked = list(priorities := self._ranked(tracks, intercept))
        chosen = ranked.pop(0) if ranked and priorities[ranked[0]] > 0 else None
        self._in_play = chosen.id if chosen else None
        ball = Ball.model_validate(chosen.describe(intercept)) if chosen else None
        return ball, tuple(track.as_other(intercept) for track in ranked[:MAX_OTHERS])

    def measured(self, ball_id: int | None = None) -> list[Detection]:
        """This frame's detections of one confirmed ball, or of all."""
        return [one for track in self._tracks if track.id and ball_id in (None, track.id) for one in track.seen]


def _associate[AnyTrack: Track](
    tracks: Sequence[AnyTrack], detections: Sequence[Detection]
) -> dict[AnyTrack, list[Detection]]:
    """At most one detection for each eye of each track, the likeliest pairs first."""
    pairs = []
    for index, track in enumerate(tracks):
        for hint, one in itertools.product(track.hints, detections):
            if (one.scenery and not track.id) or (one.colour and one.colour != track.colour):
                continue
            if one.eye == hint.eye and (off := math.dist(one[1:3], hint[1:3]) / hint.gate_px) < 1:
                resized = size_mismatch(one.diameter_px, hint.diameter_px)
                if resized < MAX_SIZE_MISMATCH:
                    cost = DISTANCE_WEIGHT * off**2 + math.log(hint.gate_px) + SIZE_WEIGHT * resized
                    pairs.append((cost - CONFIDENCE_WEIGHT * math.log(one.confidence), index, one))
    taken: dict[AnyTrack, list[Detection]] = {}
    used = set()
    for _, index, one in sorted(pairs):
        if one not in used and all(other.eye != one.eye for other in taken.get(tracks[index], ())):
            taken.setdefault(tracks[index], []).append(one)
            used.add(one)
    return taken
