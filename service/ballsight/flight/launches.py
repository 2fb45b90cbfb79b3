"""How shots start: the spin of any, and the place, velocity and spin of this session's. A ball machine repeats itself.

What is learnt never enters a flight's fit. It only reweighs the fit's result, so that it cannot mislead the tracking.
"""

import math
from collections import deque

import numba
import numpy as np

from ballsight.flight.model import FLIGHT_SIZE, MOTION_SIZE, NUDGE, SPIN, VELOCITY, VX, nudged, rewound
from ballsight.geometry import court

# A drive at this speed has this topspin on average. It varies by the first sigma about any axis, and the second more
# about the topspin's own.
DRIVE_M_S, TOPSPIN_RAD_S, SPIN_SIGMA_RAD_S, TOPSPIN_SIGMA_RAD_S = 20.0, 60.0, 45.0, 120.0
MIN_PACE, MAX_PACE = 0.2, 1.2  # as shares of a drive's speed: a toss has some spin, and a serve not much more
SERVE_HEIGHTS_M, SERVE_INSIDE_M, SERVE_SLOPE = (2.1, 3.6), 3.0, 0.2  # it is first seen well after the baseline
KEPT = 30  # the newest shots, so that a new opponent or a new setting of the machine soon shows
# Standard deviations of a launch's place, velocity and spin: among all shots, and among one player's.
ANY_SIGMAS = np.array([8.0, 5.0, 2.0, 12.0, 8.0, 6.0])
PLAYER_SIGMAS = np.array([1.5, 2.5, 0.4, 4.0, 2.5, 2.5, 45.0, 110.0, 45.0])
# The session may be a player's, or a machine's that is this much steadier. Each guess counts as this many shots.
STEADINESS, GUESS_SHOTS = np.array([1.0, 0.3, 0.1]), 3.0
MACHINE_SHOTS = 4  # fewer may be alike by chance
UNUSUAL_SHARE = 0.1  # of shots are unlike the rest, however steady those have been
SCORE_KEPT = 0.8  # of how well each guess foretold the earlier shots
MAX_SIGMAS = 4.0  # a shot that is further from the others counts as if it were this far
MAX_EXPONENT = 20.0  # more evidence than this comes only from a fit that has gone wild
FIRST_SEEN_SIGMA_S = 0.012  # a shot is first seen a frame sooner or later, and so that much further along


@numba.njit(cache=True, nogil=True)
def spin_prior(velocity_m_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and covariance of spin: mostly topspin or slice, and more of it on a faster ball."""
    vx, vy = velocity_m_s[0], velocity_m_s[1]
    speed_m_s = math.hypot(vx, vy)
    topspin_axis = np.array([-vy, vx, 0.0]) / (speed_m_s + 1e-9)
    pace = min(max(speed_m_s / DRIVE_M_S, MIN_PACE), MAX_PACE)
    covariance = SPIN_SIGMA_RAD_S**2 * np.eye(3) + TOPSPIN_SIGMA_RAD_S**2 * np.outer(topspin_axis, topspin_axis)
    return TOPSPIN_RAD_S * pace**2 * topspin_axis, pace**2 * covariance


def is_like_a_serve(launch: np.ndarray) -> bool:
    """Struck overhead, at a baseline, toward the net and not steeply upward."""
    x_m, _, z_m, vx, _, vz = launch[:6].tolist()
    behind = abs(x_m - court.NET_X_M) > court.NET_X_M - SERVE_INSIDE_M and (x_m - court.NET_X_M) * vx < 0
    return bool(behind and SERVE_HEIGHTS_M[0] < z_m < SERVE_HEIGHTS_M[1] and vz < SERVE_SLOPE * abs(vx))


class Launches:
    """Of the shots that come toward the robot."""

    def __init__(self) -> None:
        self._seen: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=KEPT)
        self._scores, self._weights = np.zeros((2, len(STEADINESS)))
        self._mean, self._covariances = np.zeros(MOTION_SIZE), np.zeros((len(STEADINESS), MOTION_SIZE, MOTION_SIZE))

    def learn(self, launch: np.ndarray, covariance: np.ndarray) -> None:
        if launch[VX] >= 0 or not np.isfinite(covariance).all():
            return
        if self._seen:
            spreads, offset = self._covariances + covariance, launch - self._mean
            squares = np.linalg.solve(spreads, offset[None, :, None])[..., 0] @ offset
            likelihoods = -(np.minimum(squares, (2 * MAX_SIGMAS) ** 2) + np.linalg.slogdet(spreads)[1]) / 2
            self._scores = SCORE_KEPT * self._scores + likelihoods
        self._seen.append((launch, covariance))
        launches, count = np.array([one for one, _ in self._seen]), len(self._seen)
        middle = np.median(launches, axis=0)
        offsets = np.clip(launches - middle, -MAX_SIGMAS * PLAYER_SIGMAS, MAX_SIGMAS * PLAYER_SIGMAS)
        self._mean, offsets = middle + offsets.mean(axis=0), offsets - offsets.mean(axis=0)
        guesses = GUESS_SHOTS * STEADINESS[:, None, None] ** 2 * np.diag(PLAYER_SIGMAS**2)
        along = np.concatenate([FIRST_SEEN_SIGMA_S * self._mean[VELOCITY], np.zeros(6)])
        # Few shots show their correlations poorly, so those count for less.
        scatter, trust = offsets.T @ offsets, count / (count + MOTION_SIZE)
        scatter = trust * scatter + (1 - trust) * np.diag(scatter.diagonal())
        self._covariances = (guesses + scatter) / (GUESS_SHOTS + count - 1) * (1 + 1 / count) + np.outer(along, along)
        self._covariances += np.mean([one for _, one in self._seen], axis=0) / count
        allowed = np.where((STEADINESS == 1) | (count >= MACHINE_SHOTS), self._scores, -np.inf)
        weights = np.exp(allowed - allowed.max())
        self._weights = weights / weights.sum() * (1 - UNUSUAL_SHARE) * count / (count + 1)

    def reweigh(
        self, state: np.ndarray, covariance: np.ndarray, physics: np.ndarray, age_s: float, excess: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The estimate of a flight that started `age_s` ago and has not bounced, given the earlier shots too.

        Its covariance has been scaled by `excess`.
        """
        try:
            if self._seen:
                return _mix(state, covariance, physics, age_s, excess, self._mean, self._covariances, self._weights)
        except np.linalg.LinAlgError:  # against the drag, a wild fit cannot be traced back to any launch
            pass
        return state, covariance


@numba.njit(cache=True, nogil=True)
def launch_of(state: np.ndarray, physics: np.ndarray, age_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The motion that long ago, and its Jacobian."""
    launch, jacobian = rewound(state, physics, age_s), np.zeros((MOTION_SIZE, len(state)))
    for column in range(FLIGHT_SIZE):
        other = rewound(nudged(state, column), physics, age_s)
        for row in range(MOTION_SIZE):
            jacobian[row, column] = (other[row] - launch[row]) / NUDGE
    return launch, jacobian


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _mix(
    state: np.ndarray,
    covariance: np.ndarray,
    physics: np.ndarray,
    age_s: float,
    excess: float,
    mean: np.ndarray,
    covariances: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Swaps the fit's own prior for each guess in turn, and mixes the results by the evidence for them."""
    launch, jacobian = launch_of(state, physics, age_s)
    spin, spin_covariance = spin_prior(launch[VELOCITY])
    spin_covariance *= excess
    cross = covariance @ jacobian.T
    own = jacobian @ cross
    information, first, first_pull = np.linalg.inv(own), np.zeros_like(own), np.zeros(MOTION_SIZE)
    first[SPIN, SPIN] = np.linalg.inv(spin_covariance)
    first_pull[SPIN] = np.ascontiguousarray(first[SPIN, SPIN]) @ (spin - launch[SPIN])
    # An unusual shot keeps the fit as it is. Its evidence is the density of a wide prior.
    total = (1 - weights.sum()) / np.prod(ANY_SIGMAS) / np.sqrt(np.linalg.det(spin_covariance))
    first_square = first_pull[SPIN] @ (spin - launch[SPIN])
    shift, moment = np.zeros(MOTION_SIZE), total * own
    for index in range(len(weights)):
        guess, offset = np.linalg.inv(covariances[index]), mean - launch
        narrowed, pull = np.linalg.inv(information - first + guess), guess @ offset - first_pull
        step, volume = narrowed @ pull, np.linalg.det(narrowed @ information) * np.linalg.det(guess)
        exponent = (step @ pull - offset @ guess @ offset + first_square) / 2
        if volume > 0 and exponent < MAX_EXPONENT and np.diag(narrowed).min() > 0:
            weight = weights[index] * np.sqrt(volume) * np.exp(exponent)
            total, shift = total + weight, shift + weight * step
            moment += weight * (narrowed + np.outer(step, step))
    if not 0 < total < np.inf:
        return state, covariance
    shift, gain = shift / total, cross @ information
    mixed = covariance + gain @ (moment / total - np.outer(shift, shift) - own) @ gain.T
    # A wild fit is so ill-conditioned that rounding can leave a negative variance.
    return (state + gain @ shift, mixed) if np.diag(mixed).min() > 0 else (state, covariance)
