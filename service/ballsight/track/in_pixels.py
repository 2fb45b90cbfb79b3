"""Tracking with a camera that has no pose. A track starts from three detections that lie evenly along a line."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from ballsight.geometry.court import BALL_DIAMETER_M
from ballsight.geometry.frame import LEFT, Detection, Hint
from ballsight.geometry.mount import Viewpoint
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import MultiTracker, Patience, Recover, size_mismatch
from ballsight.track.pixel_track import FLYING_M_S, MIN_EVIDENCE, Clutter, PixelTrack, carried

LEAD_CONFIDENCE = 0.2  # a ball's first, blurred frames are about this faint
MAX_LEADS, MAX_LEAD_HINTS = 10, 2  # for each frame; they bound its time
# From one lead to the next a ball moves at between these speeds.
SLOWEST_M_S, FASTEST_M_S = FLYING_M_S / 2, 35.0
# The third lead may miss the line by this much: the flight curves, and each centre has its error.
LINE_STEPS, LINE_DIAMETERS, LINE_PX = 0.3, 0.3, 2.0

# A successor needs this much evidence: from its only detection, and from more. Its size is within this log ratio.
LONE_SUCCESSOR_EVIDENCE, SUCCESSOR_EVIDENCE, MAX_SUCCESSOR_MISMATCH = -0.25, 0.0, 0.5
SUCCESSOR_SHARE = 0.5  # of the predecessor's confidence: a streak is fainter than a round ball, but it is the same ball
# After a hit a ball may be this many times faster, and this much more.
HIT_SPEED_FACTOR, HIT_SPEED_M_S = 1.5, 12.0
MAX_JUMP_PX = 200.0  # for each of the successor's detections: a longer reach holds clutter more often than the ball

Lead = tuple[int, Detection]  # an instant, and a detection that no track took


class PixelTracker(MultiTracker[PixelTrack]):
    # Longer than in the court: such cameras are mostly slower, and their streaks longer and fainter.
    patience = Patience(tentative_s=0.05, recent_s=0.09, ftoc_s=0.19)

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._leads: deque[list[Lead]] = deque([[], []], maxlen=2)
        self._clutter = Clutter()
        self._t_leads_ns: int | None = None
        self._free: list[Detection] | None = None

    def repeat(self, view: Viewpoint) -> None:
        """The last answer stands: it is where the picture shows the ball."""

    def predict(self, view: Viewpoint) -> list[Hint]:
        for leads in self._leads:
            leads[:] = [(t_ns, carried(one, view.scene_motion)) for t_ns, one in leads]
        hints = super().predict(view)
        for second in self._leads[1][:MAX_LEAD_HINTS]:
            first = next((first for first in self._leads[0] if _may_follow(first, second)), None)
            one = _onward(first, second, view.t_ns) if first else second[1]
            hints.append(Hint(LEFT, one.u_px, one.v_px, one.diameter_px, 0.0, 0.0))
        return hints

    def _adopt(self, view: Viewpoint, detections: list[Detection]) -> None:
        """While the ball in play is seen, new tracks wait for the search that follows the message."""
        if any(track.seen and track.id and track.id == self._in_play for track in self._tracks):
            self._free = detections
        else:
            super()._adopt(view, detections)

    def catch_up(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        if self._free is not None:
            free, _ = self._assign(self._tracks, [*self._free, *detections], recover)
            super()._adopt(view, sorted(free, key=lambda one: -one.confidence))
            self._review(self._tracks, {}, lambda _: None)
        else:
            self._leads[1] += [(view.t_ns, one) for one in detections if one.confidence >= LEAD_CONFIDENCE][:MAX_LEADS]
        self._free = None

    def speed_px_s(self, ball_id: int) -> float:
        return next(track.speed_px_s for track in self._tracks if track.id == ball_id)

    def _start(self, view: Viewpoint, detections: list[Detection], room: int) -> list[PixelTrack]:
        t_ns = view.t_ns
        leads = [(t_ns, one) for one in detections if one.confidence >= LEAD_CONFIDENCE][:MAX_LEADS]
        pairs = [(a, b, _onward(a, b, t_ns)) for a in self._leads[0] for b in self._leads[1] if _may_follow(a, b)]
        one_is_missing = any(track.id and not track.seen for track in self._tracks)
        tracks = []
        for lead in leads:
            options = [_track_along(chain, self._clutter)] if (chain := _best_chain(pairs, lead)) else []
            # A ball that has just been struck may line up with two specks by chance, which must not count against it.
            if one_is_missing and self._clutter.support(lead[1]) > LONE_SUCCESSOR_EVIDENCE:
                options.append(PixelTrack(*lead, self._clutter))
            tracks += [max(options, key=lambda track: track.evidence)] if options else []
        self._leads.append(leads)
        if self._t_leads_ns is not None:
            self._clutter.note(leads[0][1].confidence if leads else 0.0, (t_ns - self._t_leads_ns) / 1e9)
        self._t_leads_ns = t_ns
        return sorted(tracks, key=lambda track: -track.evidence)[:room]

    def _succession_cost(self, predecessor: PixelTrack, successor: PixelTrack) -> float:
        # At the top of its arc a ball hardly moves, so it fades from the detector without having been struck.
        lone = MIN_EVIDENCE if predecessor.speed_px_s < predecessor.flying_px_s else LONE_SUCCESSOR_EVIDENCE
        unproven = successor.evidence < (SUCCESSOR_EVIDENCE if successor.measurements > 1 else lone)
        faint = successor.mean_confidence < SUCCESSOR_SHARE * predecessor.mean_confidence
        if unproven or faint or size_mismatch(successor.diameter_px, predecessor.diameter_px) > MAX_SUCCESSOR_MISMATCH:
            return math.inf
        speed_px_s = HIT_SPEED_FACTOR * predecessor.speed_px_s + HIT_SPEED_M_S * predecessor.px_per_m
        reach_px = speed_px_s * predecessor.unseen_s + predecessor.diameter_px
        reach_px = min(reach_px, successor.measurements * MAX_JUMP_PX)
        apart = _apart_px(predecessor.last_seen, successor.last_seen) / reach_px
        return (apart + 1) / 2 * (1 - successor.mean_confidence) if apart < 1 else math.inf  # the likeliest in reach

    def _hand_over(self, predecessor: PixelTrack, successor: PixelTrack) -> None:
        if successor.measurements == 1:
            step_px = np.subtract(successor.last_seen[1:3], predecessor.last_seen[1:3])
            successor.kalman.x[2:] = step_px / predecessor.unseen_s

    def _end(self, track: PixelTrack) -> None:
        assert track.id
        self._ledger.record("lost", track.id, track.t_measured_ns, None)


def _apart_px(one: Detection, other: Detection) -> float:
    return math.hypot(one.u_px - other.u_px, one.v_px - other.v_px)


def _may_follow(before: Lead, after: Lead) -> bool:
    (t_before_ns, old), (t_after_ns, new) = before, after
    px_per_m_s = max(old.diameter_px, new.diameter_px) / BALL_DIAMETER_M * (t_after_ns - t_before_ns) / 1e9
    moved = SLOWEST_M_S * px_per_m_s < _apart_px(old, new) < FASTEST_M_S * px_per_m_s
    return moved and old.colour == new.colour


def _onward(first: Lead, second: Lead, t_ns: int) -> Detection:
    ahead, a, b = (t_ns - second[0]) / (second[0] - first[0]), first[1], second[1]
    return b._replace(u_px=b.u_px + ahead * (b.u_px - a.u_px), v_px=b.v_px + ahead * (b.v_px - a.v_px))


def _best_chain(pairs: Sequence[tuple[Lead, Lead, Detection]], third: Lead) -> Sequence[Lead]:
    """`third` and the two earlier leads that best point at it, if any do. Each pair comes with where it points."""
    one, best_cost, chain = third[1], math.inf, list[Lead]()
    for first, second, predicted in pairs:
        tolerance_px = LINE_STEPS * _apart_px(first[1], second[1]) + LINE_DIAMETERS * one.diameter_px + LINE_PX
        off = _apart_px(predicted, one) / tolerance_px
        cost = off - first[1].confidence - second[1].confidence
        if off < 1 and cost < best_cost and _may_follow(second, third):
            best_cost, chain = cost, [first, second, third]
    return chain


def _track_along(chain: Sequence[Lead], clutter: Clutter) -> PixelTrack:
    track = PixelTrack(*chain[0], clutter)
    for t_ns, one in chain[1:]:
        track.advance(Viewpoint(t_ns, None))
        track.follow_lead(one)
    return track
