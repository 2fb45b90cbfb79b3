"""Tracking with one camera: a constant-velocity Kalman filter in the picture, scaled by the ball's size."""

import math
from collections.abc import Sequence

import numpy as np
from filterpy.kalman import KalmanFilter

from ballsight.court import BALL_DIAMETER_M
from ballsight.frame import LEFT, Detection, Hint
from ballsight.track.tracker import Track, Tracker

START_CONFIDENCE = 0.3
CONFIRM_EVIDENCE = 1.2
EVIDENCE_LEVEL = 0.4  # a detection counts for a track by how far its confidence is above this
HEIR_CONFIDENCE = 0.5
COAST_S = 0.3
SPEED_M_S, ACCELERATION_M_S2 = 9.0, 14.0  # standard deviations across the line of sight
STILL_S = 0.5
MAX_GATE_PX = 160.0


class PixelTrack(Track):
    def __init__(self, t_ns: int, first: Detection) -> None:
        super().__init__(t_ns, [first])
        self.diameter_px, self.evidence = first.diameter_px, first.confidence - EVIDENCE_LEVEL
        self._t_filter_ns = self._t_moved_ns = t_ns
        self._moved_to = first
        self.kalman = KalmanFilter(4, 2)
        self.kalman.x = np.array([first.u_px, first.v_px, 0, 0])
        self.kalman.H = np.eye(2, 4)
        self.kalman.P = np.diag([1, 1, *[(SPEED_M_S * self.px_per_m) ** 2] * 2])

    @property
    def px_per_m(self) -> float:
        return self.diameter_px / BALL_DIAMETER_M

    @property
    def speed_px_s(self) -> float:
        return math.hypot(*self.kalman.x[2:])

    def predict(self, t_ns: int) -> list[Hint]:
        step_s, self._t_filter_ns = (t_ns - self._t_filter_ns) / 1e9, t_ns
        # Perspective speeds up a ball that comes nearer, in proportion to its pace.
        swerve_px_s = (ACCELERATION_M_S2 * self.px_per_m + 3 * self.speed_px_s) * step_s
        push = swerve_px_s * np.array([[step_s / 2, 0], [0, step_s / 2], [1, 0], [0, 1]])
        self.kalman.predict(F=np.eye(4) + step_s * np.eye(4, k=2), Q=push @ push.T)
        u_px, v_px = self.kalman.x[:2].tolist()
        gate_px = min(MAX_GATE_PX, 3 * math.sqrt(self.kalman.P[0, 0]) + 0.3 * self.diameter_px + 2)
        return [Hint(LEFT, u_px, v_px, self.diameter_px, gate_px, self.speed_px_s * step_s)]

    def update(self, seen: Sequence[Detection]) -> bool:
        (one,) = seen
        sigma_px = 2 * one.sigma_px + 0.03 * self.hints[0].step_px
        self.kalman.update(np.array([one.u_px, one.v_px]), R=sigma_px**2)
        self.diameter_px += (one.diameter_px - self.diameter_px) / 2
        self.evidence += one.confidence - EVIDENCE_LEVEL - 0.2 * self.misses
        if math.hypot(one.u_px - self._moved_to.u_px, one.v_px - self._moved_to.v_px) > 1 + self.diameter_px / 3:
            self._moved_to, self._t_moved_ns = one, self.t_ns
        return True

    def is_convincing(self) -> bool:
        return self.sightings >= 3 and self.evidence > CONFIRM_EVIDENCE and self._t_moved_ns > self.t_born_ns

    def is_over(self) -> bool:
        return self.unseen_s > COAST_S or self.t_ns - self._t_moved_ns > STILL_S * 1e9 or self.evidence < -1

    def claim(self) -> float:
        pace = min(1.0, 0.3 + self.speed_px_s / self.px_per_m / 3)
        return self.belief * pace * (1.0 if self.seen else 0.3)


class PixelTracker(Tracker[PixelTrack]):
    def _start(self, t_ns: int, detections: list[Detection], room: int) -> list[PixelTrack]:
        return [PixelTrack(t_ns, one) for one in detections if one.confidence >= START_CONFIDENCE][:room]

    def _succession_cost(self, elder: PixelTrack, heir: PixelTrack) -> float:
        old, new = elder.last_seen, heir.last_seen
        if heir.belief < HEIR_CONFIDENCE or abs(math.log((heir.diameter_px + 2) / (elder.diameter_px + 2))) > 0.5:
            return math.inf
        reach_px = (1.5 * elder.speed_px_s + 12 * elder.px_per_m) * min(elder.unseen_s, 0.1) + elder.diameter_px
        return math.hypot(new.u_px - old.u_px, new.v_px - old.v_px) / min(reach_px, MAX_GATE_PX)

    def _succeed(self, elder: PixelTrack, heir: PixelTrack) -> None:
        heir.evidence += min(elder.evidence, CONFIRM_EVIDENCE)
        if heir.sightings == 1:
            old, new = elder.last_seen, heir.last_seen
            heir.kalman.x[2:] = (new.u_px - old.u_px) / elder.unseen_s, (new.v_px - old.v_px) / elder.unseen_s

    def _end(self, track: PixelTrack) -> None:
        assert track.id
        self._ledger.record("lost", track.id, track.t_measured_ns, None)
