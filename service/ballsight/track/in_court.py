"""Tracking with a camera whose pose is known: each track is a flight in the court frame."""

import math
from collections.abc import Sequence

import numpy as np

from ballsight.config.settings import InterceptSettings, Settings
from ballsight.flight.conditions import DRIFTED_SIGMA_PX, Conditions
from ballsight.flight.milestones import LANDING
from ballsight.flight.model import DISPARITY_PX, MAX_KNOTS, POSITION, ROW_PX, T_S, VELOCITY, VX, Y, roll_out
from ballsight.geometry import court
from ballsight.geometry.frame import LEFT, RIGHT, Detection, Hint
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.pairing import pair_up
from ballsight.track.court_track import CARRIED_FLIGHTS, CONFIRM_CONFIDENCE, START_CONFIDENCE, CourtTrack, TrackContext
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS, MAX_OTHERS, Keys, MultiTracker, Patience, Recover
from ballsight.track.turns import MAX_MEETING_SIGMAS, meeting, name_turn
from ballsight_proto import Ball

BOUNCE_PROVEN_S = 0.025  # only a measurement this long after a bounce shows that it happened, and when
# The message waits for this many balls that could be in play, and while none of them is seen, this many new tracks.
URGENT_BALLS, URGENT_NEW = 2, 2
CONTENDER_SHARE = 0.85  # of the highest priority; a ball with less comes into play a frame late at worst
UNSEEN = {"source": "coast", "pixel": None, "diameter_px": None, "confidence": None}
RALLY_M_S = 3.0  # along the court; a slower ball that is struck was tossed


class CourtTracker(MultiTracker[CourtTrack]):
    patience = Patience(tentative_s=0.06, recent_s=0.04, ftoc_s=0.095, ftoc_gate_diameters=4.0)
    bounce_proven_s = BOUNCE_PROVEN_S

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        super().__init__(ledger)
        self._settings, self._offset_sigma_px, self._conditions = settings, DRIFTED_SIGMA_PX, Conditions(settings)
        self._context: TrackContext | None = None
        self._intercept = settings.intercept
        self._view: Viewpoint | None = None  # of the last frame that was done with
        self._due: list[CourtTrack] = []
        self._free: list[Detection] = []
        self._others: dict[CourtTrack, Ball] = {}  # as they were when the last frame was done with

    def reset(self) -> None:
        super().reset()
        self._conditions, self._context = Conditions(self._settings, self._offset_sigma_px), None
        self._due, self._others = [], {}

    def trust_offset(self, sigma_px: float) -> None:
        self._offset_sigma_px = sigma_px
        self.reset()

    def move_offset(self, change_px: float) -> None:
        self._conditions.move_offset(change_px)

    def check_offset(self, offset_px: float, sigma_px: float) -> None:
        self._conditions.check_offset(offset_px, sigma_px)

    def health(self) -> Keys:
        return {
            "disparity_offset_px": self._conditions.mean[DISPARITY_PX],
            "row_offset_px": self._conditions.mean[ROW_PX],
            "disparity_offset_sigma_px": self._conditions.sigma(DISPARITY_PX),
            "landing_error_m": self._conditions.hindsights[LANDING].median_miss_m,
        }

    def repeat(self, view: Viewpoint) -> None:
        """The ball flies on, so the tracks coast."""
        self.predict(view)
        self.resume(view)
        self._due = list(self._tracks)

    def _urgent(self) -> list[CourtTrack]:
        ranked = self._ranked(self._tracks, self._intercept)
        self._due = _contenders(ranked)
        if not any(track.seen for track in self._due):
            self._due += [track for track in ranked if track.contested and track not in self._due][:URGENT_BALLS]
            new = [track for track in self._tracks if track.seen and track.is_new and track not in self._due]
            self._due += new[:URGENT_NEW]
        return self._due

    def update(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        self._free, weak = self._assign(self._due, detections, recover)
        self._review(self._due, weak, recover)
        self._note_bounces(self._due)

    def conclude(self, intercept: InterceptSettings) -> tuple[Ball | None, tuple[Ball, ...]]:
        """A track that has waited is published as it was last described, moved on to this frame."""
        self._intercept = intercept
        ball, others = self._conclude([track for track in self._due if track in self._tracks], intercept)
        waiting = [track for track in self._others if track in self._tracks and track not in self._due]
        return ball, (*others, *(self._coasted(track) for track in waiting[: MAX_OTHERS - len(others)]))

    def _coasted(self, track: CourtTrack) -> Ball:
        flight = track.flight
        motion = roll_out(flight.state, flight.physics, (self._ledger.now_ns - track.t_ns) / 1e9, MAX_KNOTS)[
            -1
        ].tolist()
        return self._others[track].model_copy(
            update={"position": tuple(motion[POSITION]), "velocity": tuple(motion[VELOCITY]), **UNSEEN}
        )

    def resume(self, view: Viewpoint) -> list[Hint]:
        return self._advance(view, [track for track in self._tracks if track not in self._due])

    def catch_up(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        super().update(view, [*self._free, *detections], recover)
        self._view = view
        self._settle()
        contenders = _contenders(ranked := self._ranked(self._tracks, self._intercept))
        waiting = [track for track in ranked if track not in contenders][:MAX_OTHERS]
        self._others = {track: track.as_other(self._intercept) for track in waiting}

    def _settle(self) -> None:
        for track in self._tracks:
            track.settle()
        self._note_bounces(self._tracks)

    def _note_bounces(self, tracks: Sequence[CourtTrack]) -> None:
        self._drop(lambda track: track in tracks and not track.flight.is_sound())
        for track in filter(self._tracks.__contains__, tracks):
            flight, contact = track.flight, track.flight.last_bounce
            if not (track.id and track.is_fresh) or contact is None or flight.t_s - contact[T_S] < self.bounce_proven_s:
                continue
            if flight.bounces > track.bounces_recorded:
                track.bounces_recorded = flight.bounces
                if track.bounces == 1:
                    track.note_first_bounce(track.context.instant_ns(contact[T_S]), contact)
                if track.is_ours:
                    self._record("bounce", track, contact[T_S], contact[POSITION])

    def _record(self, kind: str, track: CourtTrack, t_s: float, position_m: np.ndarray) -> None:
        assert track.id
        self._ledger.record(kind, track.id, track.context.instant_ns(t_s), position_m)

    def _start(self, view: Viewpoint, detections: list[Detection], room: int) -> list[CourtTrack]:
        assert view.rig
        pairs = pair_up(view.rig, self._settings.ball.diameter_m, detections)
        strong = [pair for pair in pairs if pair[LEFT].confidence + pair[RIGHT].confidence >= 2 * START_CONFIDENCE]
        ours = [pair for pair in strong if abs(view.rig.triangulate(*pair)[Y]) < court.NEXT_SIDELINE_Y_M]
        return [CourtTrack(view, pair, self._context_at(view.t_ns)) for pair in ours[:room]]

    def _context_at(self, t_ns: int) -> TrackContext:
        self._context = self._context or TrackContext(self._settings, self._conditions, t_ns)
        return self._context

    def _succession_cost(self, predecessor: CourtTrack, successor: CourtTrack) -> float:
        if successor.pairs == 1 or successor.mean_confidence < CONFIRM_CONFIDENCE:
            return math.inf
        return meeting(predecessor, successor)[1] / MAX_MEETING_SIGMAS

    def _may_succeed(self, successor: CourtTrack) -> bool:
        return successor.pairs >= CONFIRM_MEASUREMENTS

    def _hand_over(self, predecessor: CourtTrack, successor: CourtTrack) -> None:
        old, new = predecessor.flight, successor.flight
        t_s, _ = meeting(predecessor, successor)
        place_m = old.position_at(t_s)
        successor.short_flights = predecessor.short_flights + 1 if predecessor.is_short else 0
        predecessor.update_conditions()
        kind = self._name_turn(predecessor, successor, place_m)
        if predecessor.credibility.proven:
            new.start_at(old.origin(new.t_start_s))
        successor.is_return = predecessor.is_return or abs(old.state[VX]) > RALLY_M_S
        if kind != "hit" or predecessor.credibility.proven:
            successor.credibility = predecessor.credibility
        if kind == "hit":
            successor.shot_id = next(self._ledger.shot_ids)
        else:
            successor.bounces_before = predecessor.bounces_before + predecessor.bounces_recorded + (kind == "bounce")
            successor.shot = predecessor.shot
            if kind == "bounce" and successor.bounces_before == 1:
                successor.note_first_bounce(
                    successor.context.instant_ns(t_s), np.concatenate([place_m, old.state[VELOCITY]])
                )
        reported_elsewhere = kind == "wall" and self._settings.wall  # a marked wall finds its own impacts
        if kind and predecessor.is_ours and successor.short_flights < CARRIED_FLIGHTS and not reported_elsewhere:
            self._record(kind, successor, t_s, place_m)

    def _name_turn(self, predecessor: CourtTrack, successor: CourtTrack, place_m: np.ndarray) -> str | None:
        return name_turn(predecessor, successor, place_m)

    def _end(self, track: CourtTrack) -> None:
        track.update_conditions()
        self._record("lost", track, track.context.seconds(track.t_measured_ns), track.position_measured_m)


def _contenders(ranked: dict[CourtTrack, float]) -> list[CourtTrack]:
    enough = CONTENDER_SHARE * next(iter(ranked.values()), 0.0)
    return [track for track, priority in ranked.items() if priority > enough][:URGENT_BALLS]
