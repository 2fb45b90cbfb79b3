"""One ball's track in the picture: a constant-velocity Kalman filter, scaled by the ball's size.

With no second eye to vouch for a detection, a track gathers evidence, which is a quarter of the log odds that it is a
ball. Speeds are across the line of sight, with the ball's own width as the yardstick.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from filterpy.kalman import KalmanFilter

from ballsight.config.settings import InterceptSettings
from ballsight.geometry.court import BALL_DIAMETER_M
from ballsight.geometry.frame import LEFT, Detection, Hint
from ballsight.geometry.mount import Viewpoint
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS, Track

EVIDENCE_PER_LOG_ODDS = 0.25
LOOKS = 3  # only the last few detections count: a thing looks the same in every frame, so more of them prove nothing
CONFIRM_EVIDENCE = 0.55
MIN_EVIDENCE = -0.1  # below this a tentative track is dropped
MISSED_EVIDENCE_PER_S = 6.0  # lost by a track that is found again after a gap, in which the gate has grown

# The confidence that counts neither for nor against: in a quiet scene, and its rise with the clutter's own.
QUIET_CONFIDENCE, CLUTTER_SHARE = 0.45, 0.35
# Clutter is averaged over this long. At the start it is assumed to be middling, as if seen for a moment.
CLUTTER_MEMORY_S, FIRST_CLUTTER, FIRST_CLUTTER_S = 1.0, 0.3, 1 / 6
MAX_CONFIDENCE = 0.95  # a confidence of 1 would be infinite evidence
# Clutter has a faint detection, or a blob for FTOC, somewhere in any wide gate. So a faint one must be this near.
FAINT_CONFIDENCE, FAINT_GATE_PX, FAINT_GATE_STEPS = 0.3, 3.0, 0.3

SPEED_SIGMA_M_S, ACCELERATION_SIGMA_M_S2 = 9.0, 14.0  # of a new ball; gravity and drag together
PERSPECTIVE_PER_S = 3.0  # a ball that comes nearer speeds up in the picture, by this share of its speed
# A measurement is less sure than the detector says: a video's stamps are uneven, and a streak has no sharp centre.
SIGMA_FACTOR, SIGMA_STEPS = 2.0, 0.03
SIZE_GAIN = 0.5  # a ball's size changes quickly near the camera
# The gate is the predicted error, and the detector's own, which grows with the ball.
GATE_SIGMAS, GATE_PX, GATE_DIAMETERS = 3.0, 2.0, 0.3

# A flying ball is faster than this, and than a swaying speck. A confirmed one may slow at the top of its arc.
FLYING_M_S, FLYING_PX_S, CONFIRMED_SPEED_SHARE = 0.8, 20.0, 1 / 3
STILL_S = 0.5  # a ball that is slower for this long is at rest
COAST_S = 0.3  # with no physics, a longer guess is too far off
UNSEEN_FACTOR = 0.3  # on the priority of a ball: one that is in sight is likelier to be in play


class Clutter:
    """How confident this scene's false detections are. A bare room has none, and there a faint ball is believed."""

    def __init__(self) -> None:
        self._typical, self._age_s = FIRST_CLUTTER, FIRST_CLUTTER_S

    def note(self, strongest: float, step_s: float) -> None:
        self._age_s = min(self._age_s + step_s, CLUTTER_MEMORY_S)
        self._typical += (strongest - self._typical) * min(1.0, step_s / self._age_s)

    def support(self, one: Detection) -> float:
        """What a detection adds to a track's evidence; negative if clutter is the better explanation."""
        level, confidence = QUIET_CONFIDENCE + CLUTTER_SHARE * self._typical, min(one.confidence, MAX_CONFIDENCE)
        odds = confidence / (1 - confidence) * (1 - level) / level
        return EVIDENCE_PER_LOG_ODDS * math.log(odds)


def carried(one: Detection, scene_motion: np.ndarray) -> Detection:
    u_px, v_px = (scene_motion @ (one.u_px, one.v_px, 1)).tolist()
    return one._replace(u_px=u_px, v_px=v_px)


class PixelTrack(Track):
    def __init__(self, t_ns: int, first: Detection, clutter: Clutter) -> None:
        super().__init__(t_ns, [first])
        self._clutter = clutter
        self.diameter_px, self._gains = first.diameter_px, deque([clutter.support(first)], maxlen=LOOKS)
        self._t_filter_ns = self._t_flying_ns = t_ns
        self.kalman = KalmanFilter(4, 2)
        self.kalman.x = np.array([first.u_px, first.v_px, 0, 0])
        self.kalman.H = np.eye(2, 4)
        self.kalman.P = np.diag([1, 1, *[(SPEED_SIGMA_M_S * self.px_per_m) ** 2] * 2])

    @property
    def evidence(self) -> float:
        return sum(self._gains)

    @property
    def px_per_m(self) -> float:
        return self.diameter_px / BALL_DIAMETER_M

    @property
    def speed_px_s(self) -> float:
        return math.hypot(*self.kalman.x[2:])

    @property
    def flying_px_s(self) -> float:
        return FLYING_M_S * self.px_per_m + FLYING_PX_S

    def _predict(self, view: Viewpoint) -> list[Hint]:
        # Everything moves with the scene, so that a pan gives a resting ball no speed.
        self.kalman.x[:2] = view.scene_motion @ (*self.kalman.x[:2], 1)
        self.last_seen = carried(self.last_seen, view.scene_motion)
        step_s, self._t_filter_ns = (view.t_ns - self._t_filter_ns) / 1e9, view.t_ns
        swerve_px_s = (ACCELERATION_SIGMA_M_S2 * self.px_per_m + PERSPECTIVE_PER_S * self.speed_px_s) * step_s
        push = swerve_px_s * np.array([[step_s / 2, 0], [0, step_s / 2], [1, 0], [0, 1]])
        self.kalman.predict(F=np.eye(4) + step_s * np.eye(4, k=2), Q=push @ push.T)
        u_px, v_px = self.kalman.x[:2].tolist()
        gate_px = GATE_SIGMAS * math.sqrt(self.kalman.P[0, 0]) + GATE_DIAMETERS * self.diameter_px + GATE_PX
        return [Hint(LEFT, u_px, v_px, self.diameter_px, gate_px, self.speed_px_s * step_s)]

    def _update(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        (one,), hint = seen, self.hints[0]
        off_px = math.dist(hint[1:3], one[1:3])
        faint_gate_px = FAINT_GATE_PX + FAINT_GATE_STEPS * hint.step_px
        if one.confidence < FAINT_CONFIDENCE and off_px > faint_gate_px:
            return ()
        sigma_px = SIGMA_FACTOR * one.sigma_px + SIGMA_STEPS * hint.step_px
        self.kalman.update(np.array([one.u_px, one.v_px]), R=sigma_px**2)
        self.diameter_px += SIZE_GAIN * (one.diameter_px - self.diameter_px)
        gain = self._clutter.support(one) - MISSED_EVIDENCE_PER_S * self.missed_s
        flying = self.speed_px_s > self.flying_px_s * (CONFIRMED_SPEED_SHARE if self.id else 1)
        self._gains.append(gain if flying else min(gain, 0.0))
        if flying:
            self._t_flying_ns = self.t_ns
        return seen

    def follow_lead(self, one: Detection) -> None:
        """Count a detection that is known to be on this track's line, even if it is too faint to move the filter."""
        used = self._update([one])
        self._note([one])
        self.seen = used

    def is_convincing(self) -> bool:
        return self.measurements >= CONFIRM_MEASUREMENTS and self.evidence > CONFIRM_EVIDENCE

    def is_over(self, t_ns: int) -> bool:
        if not self.id and self.measurements == 1:  # a lone detection can only be a successor, in its own frame
            return True
        refuted = not self.id and self.evidence < MIN_EVIDENCE
        return refuted or t_ns - self.t_measured_ns > COAST_S * 1e9 or t_ns - self._t_flying_ns > STILL_S * 1e9

    def priority(self, intercept: InterceptSettings) -> float:
        return self.mean_confidence * (self.seen[0].confidence if self.seen else UNSEEN_FACTOR * self.mean_confidence)
