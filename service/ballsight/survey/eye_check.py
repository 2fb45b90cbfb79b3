"""Whether the two eyes see the scene as their calibration says. Any texture will do, and no ball is needed."""

from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel

from ballsight.geometry.frame import LEFT, RIGHT
from ballsight.geometry.lens import CX, CY
from ballsight.geometry.optics import USUAL_BASELINE_M
from ballsight.geometry.rig import Rig
from ballsight.survey.court_fit import USUAL_WIDTH_PX

CORNERS, MIN_MATCHES = 120, 20
CORNER_QUALITY, CORNER_SPACING_SHARE = 0.01, 1 / 32  # of the best corner, and of the width
FLOW: dict[str, Any] = {"winSize": (17, 17), "maxLevel": 4, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
RETURN_PX = 0.3  # a match that is followed back must end this near its start
# Pixels below are for a picture that is 1280 px wide, and scale with a wider one.
MAX_OFFSET_PX = 3.0  # a real ZED is off its factory file by about 1 px
MAX_SCATTER_PX = 1.2  # of the rows' errors; the pairing of detections allows twice this
SMOOTH_PX = 0.5  # true matches lie this near some smooth surface, whatever is wrong with the calibration
NEAR_SHARE = 0.8  # the nearer matches, whose disparity is clearly more than any offset
MIN_DIP = 0.1  # in radians; a ray that is lower meets the ground within ten heights of the camera
MAX_TIMES_TOO_FAR = 8.0  # no wrong height or tilt puts the scene this far beyond the ground
MAD_TO_SIGMA = 1.48


class EyeCheck(BaseModel):
    verdict: Literal["agree", "swapped", "rectified", "disagree", "too_far"]
    row_offset_px: float  # at the picture's centre
    scatter_px: float


def _matches(image: np.ndarray, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    left, right = np.hsplit(cv2.extractChannel(image, 1), 2)
    (left_mean, left_sigma), (right_mean, right_sigma) = (np.ravel(cv2.meanStdDev(eye)) for eye in (left, right))
    gain = float(left_sigma / max(right_sigma, 1.0))  # the eyes' exposures differ, and the flow takes them to be alike
    right = cv2.addWeighted(right, gain, right, 0, float(left_mean - gain * right_mean))
    half = cv2.resize(left, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    corners = cv2.goodFeaturesToTrack(half, CORNERS, CORNER_QUALITY, half.shape[1] * CORNER_SPACING_SHARE)
    if corners is None:
        return np.zeros((0, 2)), np.zeros((0, 2))
    start = 2 * corners.reshape(-1, 2)
    shift = (rig.lenses[RIGHT][[CX, CY]] - rig.lenses[LEFT][[CX, CY]]).astype(np.float32)
    there, found, _ = cv2.calcOpticalFlowPyrLK(left, right, start, start + shift, **FLOW)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(right, left, there, there - shift, **FLOW)
    good = np.logical_and(found, returned).ravel() & (np.hypot(*(back - start).T) < RETURN_PX)
    return start[good].astype(float), there[good].astype(float)


def _scatter(values: np.ndarray) -> float:
    return MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values))))


def _surface(terms: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The constant of a robust linear fit, and the scatter that is left."""
    design, misses = np.column_stack([np.ones(len(terms)), terms]), values - np.median(values)
    for _ in range(6):
        weights = 1 / np.sqrt(1 + (misses / (_scatter(misses) + 1e-3)) ** 2)
        fit = np.linalg.lstsq(design * weights[:, None], values * weights)[0]
        misses = values - design @ fit
    return float(fit[0]), _scatter(misses)


def _rectified(rig: Rig, left_px: np.ndarray, right_px: np.ndarray) -> np.ndarray:
    """Rows of the left u and v, the disparity and the row error."""
    eyes = ((LEFT, left_px), (RIGHT, right_px))
    left, right = (
        np.reshape([rig.rectify_pixel(eye, *pixel) for pixel in pixels.tolist()], (-1, 2)) for eye, pixels in eyes
    )
    rows = np.hstack([left, left - right])
    return rows[np.isfinite(rows).all(axis=1)]


def check_eyes(image: np.ndarray, rig: Rig) -> EyeCheck | None:
    """None if the scene has too little texture to tell."""
    left_px, right_px = _matches(image, rig)
    if len(rows := _rectified(rig, left_px, right_px)) < MIN_MATCHES:
        return None
    scale, (u, v) = max(1.0, rig.width_px / USUAL_WIDTH_PX), rows[:, :2].T / rig.focal_px
    disparities_px, errors_px = rows[:, 2:].T
    if _surface(np.column_stack([u, v, u * u, u * v, v * v, disparities_px]), errors_px)[1] > SMOOTH_PX * scale:
        return None

    def agree(errors_px: np.ndarray) -> bool:
        return abs(np.median(errors_px)) < MAX_OFFSET_PX * scale and _scatter(errors_px) < MAX_SCATTER_PX * scale

    def backward(disparities_px: np.ndarray) -> bool:
        low_px, high_px = np.quantile(disparities_px, (1 - NEAR_SHARE, NEAR_SHARE))
        return bool(low_px < -MAX_OFFSET_PX * scale and high_px < MAX_OFFSET_PX * scale)

    def check(verdict: Any) -> EyeCheck:
        offset_px, _ = _surface(np.column_stack([u, v]), errors_px)
        return EyeCheck(verdict=verdict, row_offset_px=offset_px, scatter_px=_scatter(errors_px))

    if agree(errors_px) and not backward(disparities_px):
        return check("too_far" if _is_too_far(rig, rows, MAX_OFFSET_PX * scale) else "agree")
    exchanged = _rectified(rig, right_px, left_px)
    if len(exchanged) and agree(exchanged[:, 3]) and np.median(exchanged[:, 2]) > 0:
        return check("swapped")
    as_given_px = (left_px - right_px)[:, 1]
    return check("rectified" if np.median(np.abs(as_given_px)) < SMOOTH_PX * scale else "disagree")


def _is_too_far(rig: Rig, rows: np.ndarray, offset_px: float) -> bool:
    """Whether what lies under the horizon has far less disparity than the ground there would."""
    up = rig.rectified_from_eye[LEFT] @ rig.eye_from_court[LEFT][:, 2]
    dips = -np.column_stack([rows[:, :2] / rig.focal_px, np.ones(len(rows))]) @ up
    ground_px, low = rig.focal_px * rig.baseline_m * dips / rig.centres_m[LEFT, 2], dips > MIN_DIP
    too_far = MAX_TIMES_TOO_FAR * (np.maximum(rows[low, 2], 0) + offset_px) < ground_px[low]
    needed = 2 if rig.baseline_m > USUAL_BASELINE_M else MIN_MATCHES / 2  # a plain court has few corners
    return bool(too_far.sum() >= max(needed, low.sum() / 2))
