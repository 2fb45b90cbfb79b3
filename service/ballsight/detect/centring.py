"""Sub-pixel centring: fits the ball's model to the pixels, and states the error that the fit leaves."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ballsight.detect.ball_model import (
    BLUE,
    BLUR_PX,
    COLOUR_BLUR_PX,
    OPACITY,
    PARAMETERS,
    RADIUS_PX,
    SHADING_U,
    SHARED,
    SHEAR,
    STRETCH,
    U_PX,
    V_PX,
    elongation,
    fast,
    linearise,
    sample,
)
from ballsight.detect.behind import adapt, painted_out
from ballsight.detect.history import History, Region
from ballsight.geometry.frame import Detection

# Standard deviations about the network's centre, its radius (as a share), a round and opaque ball, and its colour.
OWN_SIGMAS = np.array([0.6, 0.6, 0.15, 0.025, 0.025, 0.08, 0.3, 0.3, 0.3])
# Of each shared parameter: the first guess, its standard deviation, and that from one ball to the next.
FIRST, FIRST_SIGMAS, SCATTER = np.array(
    [
        (0, 0.15, 0.025),
        (-0.2, 0.15, 0.025),
        (0.6, 0.1, 0.02),
        (0.8, 0.3, 0.03),
        (-0.25, 0.2, 0.015),
        (-0.25, 0.2, 0.015),
    ]
).T
DRIFT = 0.2  # of the scatter, with each ball that is learnt from: the sun moves, and the base turns
TAIL_VARIANCES = 4.0  # the priors have long tails, for a streak or a wrong size: each counts half at this square
NOISE_CORRELATION = 2.0  # so many neighbouring pixels share their noise, after demosaicing and compression
MIN_MISFIT = 0.7  # a smaller one is luck
FLOOR_PX, FLOOR_DIAMETERS = 0.012, 0.002  # the error with no noise, from seams and fuzz
# The patch reaches far enough for a streak: three diameters for a small ball, and a fixed margin for a large one.
PATCH_DIAMETERS, PATCH_PX, LARGE_MARGIN_PX = 3.0, 8.0, 24.0
MAX_MOVE_SIGMAS = 6.0  # a fit that is further from the network's centre is of something else
# The first guess at the ball's colour is a Gaussian mean over its middle. A ball smaller than this fills no pixel.
COLOUR_SIGMAS_ACROSS, MIN_COLOUR_SIGMA_PX, FILLING_PX = 5.0, 0.6, 2.6
MAX_STEPS, MAX_STEP_PX, MAX_STEP_RADII, SETTLED_PX = 6, 0.6, 0.08, 0.02
MAX_ROUNDS, OUTGROWN = 4, 1.25  # the samples are taken again while the ball turns out so much longer
MIN_RADIUS_PX, MIN_BLUR_PX, MIN_OPACITY, MAX_OPACITY, MAX_STRETCH = 0.4, 0.3, 0.05, 1.1, 0.75

PatchSpot = tuple[float, float, float]  # u, v and diameter, within a patch
Backgrounds = Callable[[History, Region, np.ndarray, PatchSpot], list[np.ndarray]]


class BallFit(NamedTuple):
    ball: np.ndarray
    variances: np.ndarray
    sigma_px: float  # of the centre, less what the two eyes have in common


def learnt_background(history: History, box: Region, patch: np.ndarray, spot: PatchSpot) -> list[np.ndarray]:
    return [np.ascontiguousarray(history.background[box])]


def riding_backgrounds(history: History, box: Region, patch: np.ndarray, spot: PatchSpot) -> list[np.ndarray]:
    """The aligned one is only near a moving base's true background, so a guess from this frame is tried too."""
    return [*learnt_background(history, box, patch, spot), painted_out(patch, spot[0], spot[2])]


class Centring:
    """The nearest balls show the shading and the camera's blur. It keeps those for smaller ones."""

    def __init__(self, backgrounds: Backgrounds) -> None:
        self._backgrounds, self.shared, self._variances = backgrounds, FIRST.copy(), FIRST_SIGMAS**2
        self._fits: dict[Detection, BallFit] = {}

    def centre(self, history: History, one: Detection) -> Detection:
        """A sharper `one`, against the best of the backgrounds; or if none is good, the network's own centre."""
        reach_px = min(PATCH_DIAMETERS * one.diameter_px + PATCH_PX, one.diameter_px + LARGE_MARGIN_PX)
        box = history.box(one.eye, one.u_px, one.v_px, reach_px, even=True)
        left_px, top_px = box[1].start - one.eye * history.eye_width_px, box[0].start
        patch, spot = np.ascontiguousarray(history.frame[box]), (one.u_px - left_px, one.v_px - top_px, one.diameter_px)
        fits = (self.fit(patch, image, spot) for image in self._backgrounds(history, box, patch, spot))
        fit = min(fits, key=lambda fit: fit.sigma_px)
        # Freshly compiled and cached code differ in the last bit, and one file must always give the same states.
        u_px, v_px = round(fit.ball.item(U_PX) + left_px, 6), round(fit.ball.item(V_PX) + top_px, 6)
        sigma_px = round(fit.sigma_px, 6)
        if not (sigma_px < one.sigma_px and math.dist((u_px, v_px), one[1:3]) < MAX_MOVE_SIGMAS * one.sigma_px):
            return one
        self._fits[sharper := Detection(one.eye, u_px, v_px, *one[3:6], sigma_px, *one[7:])] = fit
        return sharper

    def fit(self, patch: np.ndarray, background: np.ndarray, spot: PatchSpot) -> BallFit:
        return BallFit(*_fit(patch, background, *spot, self.shared, self._variances + SCATTER**2))

    def settle(self, balls: Sequence[Detection]) -> None:
        """Only the tracked `balls` are learnt from."""
        for fit in filter(None, map(self._fits.get, balls)):
            self.learn(fit)
        self._fits.clear()

    def learn(self, fit: BallFit) -> None:
        prior = self._variances + SCATTER**2
        gain, told = self._variances / prior, np.maximum(prior - fit.variances[SHARED], 0)
        self.shared += gain * np.clip(fit.ball[SHARED] - self.shared, -np.sqrt(told) * 2, np.sqrt(told) * 2)
        self._variances = np.minimum(self._variances - gain**2 * told + (DRIFT * SCATTER) ** 2, FIRST_SIGMAS**2)


@fast
def _colour(frame: np.ndarray, behind: np.ndarray, u_px: float, v_px: float, diameter_px: float) -> np.ndarray:
    seen, before, total = np.zeros(3), np.zeros(3), 1e-9
    sigma_px = max(MIN_COLOUR_SIGMA_PX, diameter_px / COLOUR_SIGMAS_ACROSS)
    for y in range(max(0, round(v_px) - 2), min(frame.shape[0], round(v_px) + 3)):
        for x in range(max(0, round(u_px) - 2), min(frame.shape[1], round(u_px) + 3)):
            weight = math.exp(-((x - u_px) ** 2 + (y - v_px) ** 2) / (2 * sigma_px**2))
            total += weight
            for channel in range(3):
                seen[channel] += weight * (frame[y, x, channel] / 255) ** 2
                before[channel] += weight * (behind[y, x, channel] / 255) ** 2
    cover = 1 - math.exp(-((diameter_px / FILLING_PX) ** 2))
    return np.maximum(0.0, (before + (seen - before) / cover) / total)


@fast
def _fit(
    frame: np.ndarray,
    background: np.ndarray,
    u_px: float,
    v_px: float,
    diameter_px: float,
    shared: np.ndarray,
    shared_variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """By Gauss-Newton steps."""
    prior, variances = np.zeros(PARAMETERS), np.concatenate((OWN_SIGMAS**2, shared_variances))
    prior[U_PX], prior[V_PX], prior[RADIUS_PX], prior[OPACITY], prior[SHARED] = u_px, v_px, diameter_px / 2, 1, shared
    prior[BLUE : BLUE + 3] = _colour(frame, background, u_px, v_px, diameter_px)
    variances[RADIUS_PX] *= prior[RADIUS_PX] ** 2
    ball = prior.copy()
    for _ in range(MAX_ROUNDS):
        behind, slopes, noise = adapt(frame, background, ball)
        samples, length_px = sample(frame, behind, slopes, noise, ball), ball[RADIUS_PX] * elongation(ball)
        rows = np.empty((PARAMETERS + 1, samples.shape[1]))
        for _ in range(MAX_STEPS):
            misfit, normal = linearise(samples, ball, rows), rows @ rows.T / NOISE_CORRELATION
            pulls = 1 / (variances + (ball - prior) ** 2 / TAIL_VARIANCES)
            information = normal[:-1, :-1] + np.diag(pulls)
            step = np.linalg.solve(information, normal[:-1, -1] + pulls * (prior - ball))
            _move(ball, step)
            if abs(step[U_PX]) + abs(step[V_PX]) + abs(step[STRETCH]) + abs(step[SHEAR]) < SETTLED_PX:
                break
        if ball[RADIUS_PX] * elongation(ball) < OUTGROWN * length_px + 0.5:
            break
    covariance = np.linalg.inv(information)
    centre_px2 = 0.0
    for axis in (U_PX, V_PX):
        centre_px2 += (covariance[axis, axis] - (covariance[axis, SHADING_U:] ** 2 * pulls[SHADING_U:]).sum()) / 2
    floor_px, excess = FLOOR_PX + FLOOR_DIAMETERS * diameter_px, max(misfit, MIN_MISFIT)
    return ball, np.diag(covariance) * max(1.0, excess), math.sqrt(centre_px2 * excess + floor_px**2)


@fast
def _move(ball: np.ndarray, step: np.ndarray) -> None:
    """No further than the linear model holds, and not to where it would be singular."""
    limit_px = max(MAX_STEP_PX, MAX_STEP_RADII * ball[RADIUS_PX])
    ball += step * limit_px / max(limit_px, abs(step[U_PX]), abs(step[V_PX]), abs(step[RADIUS_PX]))
    ball[RADIUS_PX], ball[OPACITY] = (
        max(ball[RADIUS_PX], MIN_RADIUS_PX),
        min(max(ball[OPACITY], MIN_OPACITY), MAX_OPACITY),
    )
    ball[BLUR_PX], ball[COLOUR_BLUR_PX] = max(ball[BLUR_PX], MIN_BLUR_PX), max(ball[COLOUR_BLUR_PX], MIN_BLUR_PX)
    ball[STRETCH : SHEAR + 1] *= MAX_STRETCH / max(MAX_STRETCH, math.hypot(ball[STRETCH], ball[SHEAR]))
