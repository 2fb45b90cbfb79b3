"""The camera's pose from points whose places are known, and how far it can be trusted."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import least_squares

from ballsight.common.errors import InputError
from ballsight.geometry.frame import LEFT
from ballsight.geometry.lens import FX, ray_from_pixel
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig, angles_deg, court_from_camera
from ballsight.survey.findings import MAX_ANGLE_SIGMA_DEG, MAX_POSITION_SIGMA_M, Fit

MIN_POINTS = 5  # four always fit, and so hide a wrong one
MAX_BLAMED, EXPLAINED_SHARE = 50, 0.4  # points, since each costs a fit; and what is left of the misfit without one
MIN_SIGMA_PX, MAX_MISFIT_PX = 0.3, 2.5
Measure = Callable[[np.ndarray], np.ndarray]


class Point(NamedTuple):
    name: str
    place_m: tuple[float, float, float]
    eye: int
    pixel: tuple[float, float]


def measure_misses(
    calibration: Calibration, eyes: np.ndarray, pixels: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function of a pose and of points in the court: how far from `pixels` they would be seen, undistorted."""
    rays = np.array(
        [ray_from_pixel(calibration.lenses[eye], *pixel) for eye, pixel in zip(eyes, pixels.tolist(), strict=True)]
    )
    if np.isnan(rays).any():
        raise InputError("a point lies where the lens model does not reach: leave out those in the picture's corners")

    def misses(pose: np.ndarray, places_m: np.ndarray) -> np.ndarray:
        left = (places_m - pose[:3]) @ court_from_camera(*pose[3:])
        seen = np.where(eyes[:, None] == LEFT, left, left @ calibration.right_from_left.T + calibration.translation_m)
        misses_px: np.ndarray = (seen[:, :2] / np.maximum(seen[:, 2:], 0.01) - rays) * calibration.lenses[LEFT][FX]
        return misses_px

    return misses


def solve(misses: Measure, start: np.ndarray, min_sigma_px: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The least-squares answer, its standard deviations, and the misfit."""
    found = least_squares(lambda unknowns: misses(unknowns).ravel(), start, x_scale="jac", max_nfev=100)
    misfit_px = math.sqrt(2 * found.cost / max(1, len(found.fun) - len(start)))
    covariance = np.linalg.inv(found.jac.T @ found.jac + 1e-9 * np.eye(len(start)))
    return found.x, max(misfit_px, min_sigma_px) * np.sqrt(np.abs(covariance.diagonal())), misfit_px


def accept(fit: Fit, remedy: str) -> Fit:
    if not fit.is_sure:
        error = f"{100 * fit.position_sigma_m:.1f} cm and {fit.angle_sigma_deg:.2f} degrees"
        limit = f"{100 * MAX_POSITION_SIGMA_M:g} cm and {MAX_ANGLE_SIGMA_DEG} degrees"
        raise InputError(f"the fit is poor: its standard deviation is {error}, past the limit of {limit}: {remedy}")
    return fit


def _guesses(calibration: Calibration, points: Sequence[Point]) -> list[np.ndarray]:
    """From the rays alone, as if both eyes were the left."""
    rays = np.array([ray_from_pixel(calibration.lenses[point.eye], *point.pixel) for point in points])
    try:
        _, turns, shifts, _ = cv2.solvePnPGeneric(
            np.array([point.place_m for point in points]), rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
    except cv2.error:
        return []
    rotations = [cv2.Rodrigues(turn)[0].T for turn in turns]
    return [np.array([*-r @ shift.ravel(), *angles_deg(r)]) for r, shift in zip(rotations, shifts, strict=True)]


def _best_fit(calibration: Calibration, points: Sequence[Point], min_sigma_px: float) -> Fit | None:
    places_m, eyes, pixels = (np.array(column) for column in list(zip(*points, strict=True))[1:])
    misses = measure_misses(calibration, eyes, pixels)
    starts = _guesses(calibration, points)
    fits = [Fit(*solve(lambda pose: misses(pose, places_m), start, min_sigma_px)) for start in starts]
    return min(fits, key=lambda fit: fit.misfit_px, default=None)


class MisplacedPointError(InputError):
    def __init__(self, text: str, suspect: str) -> None:
        super().__init__(text)
        self.suspect = suspect


def _suspect(calibration: Calibration, points: Sequence[Point], misfit_px: float) -> str | None:
    """A fit bends toward a wrong point, so the largest miss is often another's. Without it, the rest agree."""
    names, without = {point.place_m: point.name for point in reversed(points)}, {}
    for place_m, name in names.items() if len(names) <= MAX_BLAMED else ():
        fit = _best_fit(calibration, [point for point in points if point.place_m != place_m], MIN_SIGMA_PX)
        if fit and fit.pose[2] > 0 and fit.misfit_px < min(MAX_MISFIT_PX, EXPLAINED_SHARE * misfit_px):
            without[name] = fit.misfit_px
    return min(without, key=without.__getitem__, default=None)


def fit_points(calibration: Calibration, points: Sequence[Point], min_sigma_px: float = MIN_SIGMA_PX) -> Fit:
    if (count := len({point.place_m for point in points})) < MIN_POINTS:
        raise InputError(f"{count} different points are too few: give at least {MIN_POINTS}, near and far")
    if not (fit := _best_fit(calibration, points, min_sigma_px)):
        raise InputError("no pose fits these points: give some that do not lie on one line")
    poor = f"the fit is poor: points are {fit.misfit_px:.1f} px off"
    doubtful = fit.misfit_px > MAX_MISFIT_PX or (not fit.is_sure and fit.misfit_px > min_sigma_px / EXPLAINED_SHARE)
    if doubtful and (name := _suspect(calibration, points, fit.misfit_px)):
        raise MisplacedPointError(f"{poor}, and the others agree without {name}: check it", name)
    if fit.misfit_px > MAX_MISFIT_PX:
        raise InputError(f"{poor}, and no single one explains it: check that each has the right name")
    if fit.pose[2] <= 0:
        raise InputError("the fit puts the camera under the ground: left and right are as the robot sees them")
    return accept(fit, "add points, near ones and from both sides, and give each in both eyes")


def rig_at(calibration: Calibration, pose: np.ndarray) -> Rig:
    return Rig.at(calibration, pose[:3], court_from_camera(*pose[3:]), calibration.row_time_us)


def mount_on(pose: np.ndarray, x_m: float, y_m: float, yaw_deg: float) -> np.ndarray:
    """The pose in the frame of a base that stands there on the ground."""
    across = complex(pose[0] - x_m, pose[1] - y_m) * np.exp(-1j * math.radians(yaw_deg))
    return np.array([across.real, across.imag, pose[2], (pose[3] - yaw_deg + 180) % 360 - 180, *pose[4:]])
