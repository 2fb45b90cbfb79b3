"""Tracking with one camera: a constant-velocity Kalman filter in the picture, scaled by the ball's size."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from filterpy.kalman import KalmanFilter

from ballsight.court import BALL_DIAMETER_M
from ballsight.frame import LEFT, Detection, Hint
from ballsight.track.ledger import Ledger
from ballsight.track.tracker import Track, Tracker, size_mismatch

LEAD_CONFIDENCE = 0.2
MAX_LEADS, MAX_LEAD_HINTS = 10, 2
# Evidence is a quarter of the log odds that a track is a ball.
CONFIRM_EVIDENCE = 0.65
MAX_EVIDENCE = 3.0  # so that a track that has strayed onto a player soon runs out
FAINT = 0.3
HEIR_SUPPORT = -0.25
FORESIGHT, TRUST = 0.12, 0.3  # for a long step that was foreseen, and for each step of a confirmed track
# The confidence that counts neither for nor against: in a quiet scene, and its rise with the clutter's own.
QUIET_LEVEL, CLUTTER_SHARE = 0.45, 0.35
CLUTTER_FRAMES = 40
UNREST_PENALTY = 1.0
STREAK_UNREST = 0.15  # a ball's own streak and shadow stir this much
COAST_S = 0.3
# Speeds are across the line of sight, with the ball's own width as the yardstick.
SPEED_SIGMA_M_S, ACCELERATION_SIGMA_M_S2 = 9.0, 14.0
FLYING_M_S, FASTEST_M_S = 0.8, 35.0
STILL_S = 0.5
MAX_GATE_PX = 200.0
Lead = tuple[int, Detection]  # an instant, and a detection that no track took


def _apart_px(one: Detection, other: Detection) -> float:
    return math.hypot(one.u_px - other.u_px, one.v_px - other.v_px)


class Clutter:
    """How confident this scene's false detections are. A bare room has none, and there a faint ball is believed."""

    def __init__(self) -> None:
        self._typical, self._frames = 0.3, 5

    def note(self, strongest: float) -> None:
        self._frames = min(self._frames + 1, CLUTTER_FRAMES)
        self._typical += (strongest - self._typical) / self._frames

    def support(self, one: Detection) -> float:
        """What a detection adds to a track's evidence; negative if clutter is the better explanation."""
        level = QUIET_LEVEL + CLUTTER_SHARE * self._typical
        odds = min(one.confidence, 0.95) / (1 - min(one.confidence, 0.95)) * (1 - level) / level
        return max(-0.5, math.log(odds) / 4) - UNREST_PENALTY * max(0.0, one.unrest - STREAK_UNREST)


def _carried(one: Detection, scene_motion: np.ndarray) -> Detection:
    u_px, v_px = (scene_motion @ (one.u_px, one.v_px, 1)).tolist()
    return one._replace(u_px=u_px, v_px=v_px)


class PixelTrack(Track):
    def __init__(self, t_ns: int, first: Detection, clutter: Clutter) -> None:
        super().__init__(t_ns, [first])
        self._clutter = clutter
        self.diameter_px, self.evidence = first.diameter_px, clutter.support(first)
        self._t_filter_ns = self._t_flying_ns = t_ns
        self.kalman = KalmanFilter(4, 2)
        self.kalman.x = np.array([first.u_px, first.v_px, 0, 0])
        self.kalman.H = np.eye(2, 4)
        self.kalman.P = np.diag([1, 1, *[(SPEED_SIGMA_M_S * self.px_per_m) ** 2] * 2])

    @property
    def px_per_m(self) -> float:
        return self.diameter_px / BALL_DIAMETER_M

    @property
    def speed_px_s(self) -> float:
        return math.hypot(*self.kalman.x[2:])

    def carry(self, scene_motion: np.ndarray) -> None:
        self.kalman.x[:2] = scene_motion @ (*self.kalman.x[:2], 1)
        self.last_seen = _carried(self.last_seen, scene_motion)

    def predict(self, t_ns: int) -> list[Hint]:
        step_s, self._t_filter_ns = (t_ns - self._t_filter_ns) / 1e9, t_ns
        # Perspective speeds up a ball that comes nearer, in proportion to its pace.
        swerve_px_s = (ACCELERATION_SIGMA_M_S2 * self.px_per_m + 3 * self.speed_px_s) * step_s
        push = swerve_px_s * np.array([[step_s / 2, 0], [0, step_s / 2], [1, 0], [0, 1]])
        self.kalman.predict(F=np.eye(4) + step_s * np.eye(4, k=2), Q=push @ push.T)
        u_px, v_px = self.kalman.x[:2].tolist()
        gate_px = min(MAX_GATE_PX, 3 * math.sqrt(self.kalman.P[0, 0]) + 0.3 * self.diameter_px + 2)
        return [Hint(LEFT, u_px, v_px, self.diameter_px, gate_px, self.speed_px_s * step_s)]

    def update(self, seen: Sequence[Detection]) -> bool:
        (one,), hint = seen, self.hints[0]
        # Clutter has a faint detection, or a blob for FTOC, somewhere in any wide gate.
        if one.confidence < FAINT and math.dist(hint[1:3], one[1:3]) > 3 + 0.5 * self.diameter_px + 0.3 * hint.step_px:
            return False
        sigma_px = 2 * one.sigma_px + 0.03 * hint.step_px
        self.kalman.update(np.array([one.u_px, one.v_px]), R=sigma_px**2)
        self.diameter_px += (one.diameter_px - self.diameter_px) / 2
        # Clutter seldom turns up where a long step was foreseen.
        foreseen = math.log((hint.step_px + 1) / (2 + 0.1 * hint.step_px + math.dist(hint[1:3], one[1:3])))
        gain = self._clutter.support(one) + FORESIGHT * max(0.0, foreseen) - 0.2 * self.misses
        gain += TRUST if self.id else 0.0
        flying = self.speed_px_s > (FLYING_M_S * self.px_per_m + 20) / (3 if self.id else 1)
        self.evidence = min(MAX_EVIDENCE, self.evidence + (gain if flying or self.id else min(gain, 0.0)))
        if flying:
            self._t_flying_ns = self.t_ns
        return True

    def is_convincing(self) -> bool:
        return self.sightings >= 3 and self.evidence > CONFIRM_EVIDENCE

    def is_over(self) -> bool:
        if not self.id and (self.sightings == 1 or self.evidence < -0.5):  # a lone detection can only be an heir
            return True
        coast_s = COAST_S * min(1.0, max(1 / 3, self.evidence / 2))  # a barely believed track is soon given up
        return self.evidence < -1 or self.unseen_s > coast_s or self.t_ns - self._t_flying_ns > STILL_S * 1e9

    def claim(self) -> float:
        pace = min(1.0, 0.7 + self.speed_px_s / self.px_per_m / 6)
        return self.belief**2 * pace * (1.0 if self.seen else 0.3)


class PixelTracker(Tracker[PixelTrack]):
    """With no second eye to vouch for a detection, a track starts from three that lie evenly along a line."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._leads: deque[list[Lead]] = deque([[], []], maxlen=2)
        self._clutter = Clutter()

    def carry(self, scene_motion: np.ndarray) -> None:
        """Move everything with the scene, so that a pan gives a resting ball no speed."""
        for track in self._tracks:
            track.carry(scene_motion)
        for leads in self._leads:
            leads[:] = [(t_ns, _carried(one, scene_motion)) for t_ns, one in leads]

    def predict(self, t_ns: int) -> list[Hint]:
        hints = super().predict(t_ns)
        for second in self._leads[1][:MAX_LEAD_HINTS]:
            first = next((first for first in self._leads[0] if _may_follow(first, second)), None)
            one = _onward(first, second, t_ns) if first else second[1]
            hints.append(Hint(LEFT, one.u_px, one.v_px, one.diameter_px, 0.0, 0.0))
        return hints

    def _start(self, t_ns: int, detections: list[Detection], room: int) -> list[PixelTrack]:
        leads = [(t_ns, one) for one in detections if one.confidence >= LEAD_CONFIDENCE][:MAX_LEADS]
        pairs = [(a, b, _onward(a, b, t_ns)) for a in self._leads[0] for b in self._leads[1] if _may_follow(a, b)]
        orphaned = any(track.id and not track.seen for track in self._tracks)
        tracks = []
        for third in list(leads):
            one, best_cost, chain = third[1], math.inf, None
            for first, second, foreseen in pairs:
                off = _apart_px(foreseen, one) / (0.3 * _apart_px(first[1], second[1]) + 0.3 * one.diameter_px + 2)
                cost = off - first[1].confidence - second[1].confidence
                if off < 1 and cost < best_cost and _may_follow(second, third):
                    best_cost, chain = cost, (first, second, third)
            if chain:
                tracks.append(_track_along(chain, self._clutter))
            elif orphaned and self._clutter.support(one) > HEIR_SUPPORT:
                tracks.append(PixelTrack(t_ns, one, self._clutter))
        self._leads.append(leads)
        self._clutter.note(leads[0][1].confidence if leads else 0.0)
        return sorted(tracks, key=lambda track: -track.evidence)[:room]

    def _succession_cost(self, elder: PixelTrack, heir: PixelTrack) -> float:
        if (heir.evidence < 0.3 and heir.sightings > 1) or size_mismatch(heir.diameter_px, elder.diameter_px) > 0.5:
            return math.inf
        reach_px = (1.5 * elder.speed_px_s + 12 * elder.px_per_m) * min(elder.unseen_s, 0.15) + elder.diameter_px
        return _apart_px(elder.last_seen, heir.last_seen) / min(reach_px, heir.sightings * MAX_GATE_PX)

    def _succeed(self, elder: PixelTrack, heir: PixelTrack) -> None:
        if heir.sightings == 1:
            old, new = elder.last_seen, heir.last_seen
            heir.kalman.x[2:] = (new.u_px - old.u_px) / elder.unseen_s, (new.v_px - old.v_px) / elder.unseen_s

    def _end(self, track: PixelTrack) -> None:
        assert track.id
        self._ledger.record("lost", track.id, track.t_measured_ns, None)


def _may_follow(before: Lead, after: Lead) -> bool:
    (t_before_ns, old), (t_after_ns, new) = before, after
    px_per_m_s = max(old.diameter_px, new.diameter_px) / BALL_DIAMETER_M * (t_after_ns - t_before_ns) / 1e9
    moved = 0.5 * FLYING_M_S * px_per_m_s < _apart_px(old, new) < FASTEST_M_S * px_per_m_s
    return moved and old.colour == new.colour and size_mismatch(old.diameter_px, new.diameter_px) < 0.6


def _onward(first: Lead, second: Lead, t_ns: int) -> Detection:
    ahead, a, b = (t_ns - second[0]) / (second[0] - first[0]), first[1], second[1]
    return b._replace(u_px=b.u_px + ahead * (b.u_px - a.u_px), v_px=b.v_px + ahead * (b.v_px - a.v_px))


def _track_along(chain: Sequence[Lead], clutter: Clutter) -> PixelTrack:
    track = PixelTrack(*chain[0], clutter)
    for t_ns, one in chain[1:]:
        track.t_ns, track.hints = t_ns, track.predict(t_ns)
        track.update([one])
        track.note([one])
    return track
