"""What outlasts a flight: the air, the surface and the camera's drift, learnt from the flights so far."""

import math

import numpy as np

from ballsight.config.settings import USUAL_REBOUND_M, Settings
from ballsight.flight import model
from ballsight.flight.hindsight import Hindsight
from ballsight.flight.launches import Launches
from ballsight.flight.milestones import INTERCEPT, LANDING
from ballsight.flight.placement import Placement

SURFACES = {"hard": (0.80, 0.68), "clay": (0.86, 0.80), "grass": (0.68, 0.56)}  # restitution at 30 degrees, friction
# A camera is either freshly calibrated or has drifted; neither is taken for the likelier.
CALIBRATED_SIGMA_PX, DRIFTED_SIGMA_PX = 0.04, 0.5
MAX_SURPRISE_SIGMAS = 2.5  # one flight moves a learnt value no further than one that is this far off would
MAX_SIGMAS_FROM_START = 4.0  # nothing that is learnt strays further from the first guess
# The disparity offset is overruled by checks that differ by this many standard deviations, and this much more.
OVERRULING_SIGMAS, OVERRULING_PX = 3.0, 0.1
OVERRULING_CHECKS, GROSS_PX = 2, 1.0  # in a row, since a ball with an unusual drag can mislead one; but not this far
ROW_ERRORS_KEPT, MAX_ROW_SIGMAS = 60, 3.0  # about one flight's; a wild one counts as if it were this large
MIN_CENTRING, MAX_CENTRING = 0.8, 6.0  # the errors of successive frames are alike, which rows do not show
# Standard deviations: before any flight, between one flight and the next, and of the drift in a minute.
_SIGMAS = {
    model.DRAG: (0.1, 0.055, 0.005),
    model.WIND_X: (0.7, 0.7, 0.5),
    model.WIND_Y: (0.7, 0.7, 0.5),
    model.RESTITUTION: (0.05, 0.025, 0.003),
    model.FRICTION: (0.08, 0.05, 0.005),
    model.SKID: (0.1, 0.045, 0.005),
    model.SWERVE: (0.002, 0.025, 0.0),
    model.LIFT_DRAG: (0.35, 0.03, 0.0),
    model.LIFT_GAIN: (0.5, 0.2, 0.0),
    model.DISPARITY_PX: (DRIFTED_SIGMA_PX, 0.012, 0.04),
    model.ROW_PX: (1.0, 0.05, 0.05),
}
_BASE_SIGMAS = [(0.5, 0.85, 1.0)] * (model.POSE_ERRORS - 1) + [(1.0, 0.1, 0.2)]  # the pose's, then the clock's
# Another camera's, in the order of the state. Its lens and its place are a little off too, which differs by the shot.
_OTHER_SIGMAS = [(3.0, 0.15, 0.1)] * 4 + [_SIGMAS[model.DISPARITY_PX], _SIGMAS[model.ROW_PX], (0.02, 3e-4, 1e-3)]
LEARNT = slice(model.MOTION_SIZE, None)
SPEED_SIGMA_M_S = (20.0, 20.0, 10.0)  # of a new ball; wide enough for a serve
POSITION_SIGMA_M = 10.0  # so wide that only the measurements place it
FIRST_LIFT_DRAG = 0.35  # drag added for each unit of lift: wind tunnels put it near 0.8, and free flights at 0


class Conditions:
    def __init__(self, settings: Settings, offset_sigma_px: float = DRIFTED_SIGMA_PX) -> None:
        """`offset_sigma_px` says how well the camera's disparity offset is already known."""
        self.physics, self.has_net = model.make_physics(settings), settings.court.net
        self.rides = bool(settings.base)
        sigmas = [_SIGMAS[index] for index in sorted(_SIGMAS)] + _BASE_SIGMAS * self.rides
        sigmas += _OTHER_SIGMAS * len(settings.other_cameras)
        self._first, self._scatter, self._drift = np.array(sigmas).T ** 2
        self._first[model.DISPARITY_PX - model.MOTION_SIZE] = offset_sigma_px**2
        self.may_be_calibrated = offset_sigma_px == DRIFTED_SIGMA_PX
        self.mean = np.zeros(model.MOTION_SIZE + len(sigmas))
        self.mean[model.DRAG] = settings.ball.drag_coefficient
        self.mean[[model.RESTITUTION, model.FRICTION]] = SURFACES[settings.court.surface]
        self.mean[model.RESTITUTION] *= math.sqrt(settings.ball.rebound_m / USUAL_REBOUND_M)
        self.mean[model.LIFT_DRAG] = FIRST_LIFT_DRAG
        self._covariance = np.diag(self._first)
        self._start = self.mean[LEARNT].copy()
        self._t_s: float | None = None
        self._contradictions = 0
        self.hindsights = {LANDING: Hindsight(), INTERCEPT: Hindsight()}
        self.launches, self.placement = Launches(), Placement()
        self.centring_variance = 1.0  # the real variance of centres, over the stated one

    def note_row_error(self, sigmas: float) -> None:
        """Both eyes must see a ball on one row. How far they do not shows the real error of centring, with no truth."""
        change = (min(sigmas**2, MAX_ROW_SIGMAS**2) - 1) / ROW_ERRORS_KEPT
        self.centring_variance = min(max(self.centring_variance * (1 + change), MIN_CENTRING), MAX_CENTRING)

    def sigma(self, index: int) -> float:
        """Of what has been learnt for this place in the state."""
        return math.sqrt(self._covariance[index - model.MOTION_SIZE, index - model.MOTION_SIZE])

    def strays(self, state: np.ndarray, block: slice) -> bool:
        """Whether a flight needs a value there that is further from the first guess than anything may be."""
        sigmas = np.abs(state[LEARNT] - self._start) / np.sqrt(self._first)
        return bool(
            sigmas[block.start - model.MOTION_SIZE : block.stop - model.MOTION_SIZE].max() > MAX_SIGMAS_FROM_START
        )

    def forget(self, block: slice) -> None:
        own = slice(block.start - model.MOTION_SIZE, block.stop - model.MOTION_SIZE)
        self.mean[block], self._covariance[own], self._covariance[:, own] = self._start[own], 0, 0
        self._covariance[own, own] = np.diag(self._first[own])

    def _widen(self, variances: np.ndarray) -> None:
        self._covariance += np.diag(np.clip(self._first - self._covariance.diagonal(), 0, variances))

    def prior(self, t_s: float, position_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mean and covariance for a new flight that starts about here."""
        elapsed_s = 0.0 if self._t_s is None else max(0.0, t_s - self._t_s)
        self._t_s = t_s
        self._widen(self._drift * elapsed_s / 60)
        mean = self.mean.copy()
        mean[model.POSITION] = position_m
        # The spin's variance holds only until `spin_prior` has a velocity to go by.
        covariance = np.diag([*[POSITION_SIGMA_M**2] * 3, *np.square(SPEED_SIGMA_M_S), 1, 1, 1, *self._scatter])
        covariance[LEARNT, LEARNT] += self._covariance
        return mean, covariance

    def learn(self, prior: tuple[np.ndarray, np.ndarray], state: np.ndarray, covariance: np.ndarray) -> None:
        """Take in what one flight added to its own prior."""
        after = np.linalg.inv(covariance[LEARNT, LEARNT])
        added, own = after - np.linalg.inv(prior[1][LEARNT, LEARNT]), self._covariance
        pull = after @ (state - prior[0])[LEARNT] + added @ (prior[0] - self.mean)[LEARNT]
        gain = own @ np.linalg.inv(np.eye(len(own)) + added @ (own + np.diag(self._scatter)))
        change, narrowing = gain @ pull, gain @ added @ own
        most = MAX_SURPRISE_SIGMAS * np.sqrt(np.abs(narrowing.diagonal()))
        bounded, reach = np.clip(change, -most, most), MAX_SIGMAS_FROM_START * np.sqrt(self._first)
        self.mean[LEARNT] = np.clip(self.mean[LEARNT] + bounded, self._start - reach, self._start + reach)
        self._covariance = own - (narrowing + narrowing.T) / 2
        self._widen((change - bounded) ** 2)  # so that if the next flight says the same, it is believed

    def move_offset(self, change_px: float) -> None:
        """The rigs now allow for this much more disparity offset. As far as flights had shown it, the sum must stay."""
        shown = 1 - self.sigma(model.DISPARITY_PX) ** 2 / self._first[model.DISPARITY_PX - model.MOTION_SIZE]
        self.mean[model.DISPARITY_PX] -= max(shown, 0.0) * change_px

    def check_offset(self, offset_px: float, sigma_px: float) -> None:
        """Against a value that owes nothing to what was learnt. Flights could not undo a bad one: none would fit it."""
        own_px, own_px2 = self.mean[model.DISPARITY_PX], self.sigma(model.DISPARITY_PX) ** 2
        differs = abs(offset_px - own_px) > OVERRULING_SIGMAS * math.sqrt(sigma_px**2 + own_px2) + OVERRULING_PX
        self._contradictions = self._contradictions + 1 if differs else 0
        if differs and (self._contradictions >= OVERRULING_CHECKS or abs(offset_px - own_px) > GROSS_PX):
            self._first[model.DISPARITY_PX - model.MOTION_SIZE] = DRIFTED_SIGMA_PX**2  # even if the lines gave it
            self.mean[LEARNT], self._covariance = self._start, np.diag(self._first)


def weigh_calibration(state: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mix an estimate made for a drifted camera with the one for a calibrated camera, by the evidence for each.

    Before the first bounce the offset barely shows, and either assumption alone would cost the other camera dearly.
    """
    column, offset_px = covariance[model.DISPARITY_PX], float(state[model.DISPARITY_PX])
    # Narrowing the prior is the same as measuring an offset of zero with this variance.
    narrowing_px2 = 1 / (CALIBRATED_SIGMA_PX**-2 - DRIFTED_SIGMA_PX**-2)
    variance_px2 = column[model.DISPARITY_PX] + narrowing_px2
    odds = math.sqrt((DRIFTED_SIGMA_PX**2 + narrowing_px2) / variance_px2) * math.exp(
        -(offset_px**2) / (2 * variance_px2)
    )
    calibrated = odds / (1 + odds)
    change = calibrated * ((1 - calibrated) * offset_px**2 / variance_px2 - 1) / variance_px2
    return state - calibrated * offset_px / variance_px2 * column, covariance + change * column[:, None] * column
