"""Whether a track flies as a ball does. Rain, snow, insects and birds do not fall with gravity."""

import math
from collections import deque

import numpy as np

from ballsight.flight.launches import SERVE_HEIGHTS_M
from ballsight.flight.model import GRAVITY_M_S2, VELOCITY, VX, VY, VZ, X, Z
from ballsight.flight.parabola import LEVEL_ACCELERATION, Parabola, air_sigma_m_s2, fit_parabola
from ballsight.geometry import court
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS

# How a ball falls, with any spin; and how something else does. Each is a mean and a standard deviation.
BALL_FALL_M_S2, BALL_FALL_SIGMA_M_S2, OTHER_FALL_SIGMA_M_S2 = 10.0, 4.0, 1.5
PROVEN_LOG_ODDS, REFUTED_LOG_ODDS = 4.0, -2.0
WOBBLE_M = 0.002  # as a real ball turns, its seams and shading move its centre smoothly, which passes for a curve
MAX_MISFIT = 9.0  # a mean square in standard deviations: an insect's swerve is no parabola
MISMATCHED_MISFIT = 25.0  # beyond it the eyes see two different things; an unlearnt row offset gives less
STEERING_SIGMAS = 2.5  # a larger level acceleration is not the air's
SWERVE_S = 0.11  # over a shorter time, any downward swerve is a parabola
SPAN_S = 0.4  # the measurements that are judged together
# A wing beat is like a fall for a moment. So a fall is proven only by lasting this long, or down to this height.
PROOF_S, BOUNCING_M = 0.35, 0.4
# Gravity takes about 0.15 s to show, which a robot cannot spare. Meanwhile what is as fast as a shot is taken for one.
# Far away its speed is slow to show too. So within the opponent's reach, it is enough that it may be coming that fast.
# If it starts overhead, as birds do, or comes down as quickly as rain, it must be a serve from behind the service line.
SHOT_M_S, SPEED_SIGMAS, RAIN_M_S, OVERHEAD_M = 9.0, 2.0, 3.0, SERVE_HEIGHTS_M[0]


class Credibility:
    """It fits its own parabola. The filter would bend the distance until anything seemed to fly like a ball."""

    def __init__(self, *, vouched: bool = False) -> None:
        """A ball is `vouched` for by the tracker of a camera whose eyes cannot be asked here."""
        self.proven = self._falls = False
        self.vouched = self.credible = vouched
        self._recent: deque[tuple[float, np.ndarray, np.ndarray]] = deque()

    def add(self, t_s: float, measurement: np.ndarray, place_m: np.ndarray) -> None:
        """A measurement by both eyes, and the place that it gives alone."""
        if not (recent := self._recent):
            self._start_m = place_m
        recent.append((t_s, measurement, place_m))
        while recent[0][0] < t_s - SPAN_S:
            recent.popleft()
        if len(recent) == 1:
            return
        arc = fit_parabola(np.array([one for _, one, _ in recent]), recent[0][2], place_m, level=True)
        span_s = t_s - recent[0][0]
        log_odds = _log_odds(arc, span_s) if len(recent) >= CONFIRM_MEASUREMENTS else 0.0
        steers = math.hypot(*arc.terms[LEVEL_ACCELERATION]) > STEERING_SIGMAS * air_sigma_m_s2(arc.terms[VELOCITY])
        shown = log_odds > PROVEN_LOG_ODDS and span_s > SWERVE_S and arc.misfit < MAX_MISFIT
        self._falls = not steers and (shown or (self._falls and log_odds > 0))
        self.proven = self._falls and bool(span_s > PROOF_S or place_m[Z] < BOUNCING_M < self._start_m[Z])
        refuted = log_odds < REFUTED_LOG_ODDS or arc.misfit > MISMATCHED_MISFIT
        likely = self._falls or (not refuted and (self.vouched or _is_fast(arc, self._start_m)))
        self.credible = likely and (self.proven or self.vouched or not _can_wait(arc, t_s, self._start_m))

    def outlast(self, seen_s: float) -> None:
        self.proven |= self.vouched and self.credible and seen_s > PROOF_S


def _log_odds(arc: Parabola, span_s: float) -> float:
    error_m_s2 = math.hypot(arc.fall_sigma_m_s2, 8 * WOBBLE_M / span_s**2)  # the second gives an arc that high
    ball, other = (sigma**2 + error_m_s2**2 for sigma in (BALL_FALL_SIGMA_M_S2, OTHER_FALL_SIGMA_M_S2))
    fall_m_s2 = max(arc.fall_m_s2, 0.0)
    return (fall_m_s2**2 / other - (fall_m_s2 - BALL_FALL_M_S2) ** 2 / ball - math.log(ball / other)) / 2


def _can_wait(arc: Parabola, t_s: float, start_m: np.ndarray) -> bool:
    """Whether it was first seen out of any racket's reach, and as a ball would still be there once it was proven."""
    later_m = arc.position_at(t_s)[Z] + arc.velocity_at(t_s)[Z] * PROOF_S - GRAVITY_M_S2 * PROOF_S**2 / 2
    return bool(min(start_m[Z], later_m) > court.REACH_M)


def _is_fast(arc: Parabola, start_m: np.ndarray) -> bool:
    only_a_serve = start_m[Z] > OVERHEAD_M or arc.terms[VZ] < -RAIN_M_S
    opponents_x_m = court.NET_X_M + (court.SERVICE_LINE_M if only_a_serve else 0)
    coming_m_s = SPEED_SIGMAS * math.sqrt(arc.covariance[VX, VX]) - arc.terms[VX]
    slack_m_s = SPEED_SIGMAS * math.sqrt(arc.covariance[VX, VX] + arc.covariance[VY, VY])
    least_m_s = math.hypot(arc.terms[VX], arc.terms[VY]) - slack_m_s
    struck = start_m[X] > opponents_x_m and start_m[Z] < court.REACH_M
    return bool(least_m_s > SHOT_M_S or (struck and coming_m_s > SHOT_M_S))
