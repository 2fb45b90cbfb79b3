"""The measurement model: how far a flight is from what the eyes saw, each at its own row time."""

import math
from collections.abc import Sequence

import numba
import numpy as np

from ballsight.flight.model import (
    DISPARITY_PX,
    LAG_S,
    MAX_KNOTS,
    NUDGE,
    OTHER_DISPARITY_PX,
    OTHER_ROW_PX,
    POSE_ERRORS,
    RADIUS_M,
    ROW_PX,
    STATE_SIZE,
    T_S,
    between,
    nudged,
    roll_out,
)
from ballsight.geometry.base_poses import BaseMotion
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.lens import ray_from_pixel
from ballsight.geometry.rig import NEAREST_M, Rig

# A measurement is a row for each eye. U and V are undistorted pixels from the axis; an unseen eye has sigma 0.
SEEN_S, U_PX, V_PX, SIGMA_PX, SHARED_SIGMA_PX, FOCAL_PX, CENTRE, EYE_FROM_COURT = 0, 1, 2, 3, 4, 5, 6, 9
# Where its block of errors starts in the state, if it has one; whether that is another camera's; and for a camera with
# one eye, the ball's size. Then how each of those errors moves u and v: in pixels, by turning the eye; and in metres,
# by shifting it. With a guessed distance in the slopes, a flight would seem to show where the base stands.
FIRST_ERROR, IS_OTHER, DIAMETER_PX, TURN_SLOPES = 18, 19, 20, 21
SHIFT_SLOPES, ROW_SIZE = TURN_SLOPES + 2 * POSE_ERRORS, TURN_SLOPES + 4 * POSE_ERRORS
# The share of a pose's error that is new in each frame; and the same once the picture has taken out the quick turns.
WANDER, SHARPENED_WANDER = 0.5, 0.05
# Residuals: where the ball is in the picture, then how the eyes differ. One eye's size stands in for disparity.
ACROSS, DOWN, DISPARITY, ROW_ERROR = range(4)
# Shading, shake and wobble move both eyes' centres alike, so they cost no depth.
# Both eyes also see the ball on one background, so where that makes centring hard, much of its error is shared too.
SHARED_FLOOR_PX, SHARED_DIAMETERS = 0.02, 0.006
# Blur and streaks mislead a size for many frames alike, so each counts for little. Its bias is learnt as an offset.
SIZE_SIGMA_PX, SIZE_SIGMA_SHARE, SIZE_PER_OFFSET = 1.0, 0.15, 2.0
# Two lenses' errors differ across the picture, so another camera's own depth is rough. Its direction is what counts.
LENS_SIGMA_PX = 0.35
MIN_DEPTH_M = 0.05  # a trial fit may pass behind the camera, and must not divide by zero there
LAST_ROW_S = 0.01  # the flight is rolled out this much too far, so that every row's instant lies on it


def make_measurement(
    rig: Rig, t_s: float, detections: Sequence[Detection], near_m: np.ndarray, clock_sigma_s: float, other: int = 0
) -> np.ndarray:
    """`near_m` is roughly where the ball is. `other` is the `first_error` of any camera but the main one."""
    measurement = np.zeros((2, ROW_SIZE))
    for seen in detections:
        x, y = ray_from_pixel(rig.lenses[seen.eye], seen.u_px, seen.v_px)
        shared_px = SHARED_FLOOR_PX + SHARED_DIAMETERS * seen.diameter_px + seen.sigma_px
        focal_px = rig.focal_px
        row = measurement[seen.eye]
        row[:CENTRE] = t_s + rig.row_delay_s(seen.v_px), x * focal_px, y * focal_px, seen.sigma_px, shared_px, focal_px
        centre_m, axes = rig.pose_at_row(seen.eye, seen.v_px)
        row[CENTRE:EYE_FROM_COURT], row[EYE_FROM_COURT:FIRST_ERROR] = centre_m, axes.ravel()
        row[DIAMETER_PX] = seen.diameter_px * (rig.eyes == 1 and seen.source != "ftoc")
        if other:
            row[FIRST_ERROR], row[IS_OTHER] = other, 1
            row[TURN_SLOPES:SHIFT_SLOPES] = 1 + x * x, x * y, -y, x, 0, 0, 0, x * y, 1 + y * y, x, y, 0, 0, 0
            row[TURN_SLOPES:] *= focal_px / 1e3
        elif motion := rig.motion:
            row[FIRST_ERROR] = STATE_SIZE
            by_pose = _by_pose(x, y, focal_px, axes, centre_m - motion.position_m)
            px_per_m = focal_px / max(NEAREST_M, axes[2] @ (near_m - centre_m))
            slopes = row[TURN_SLOPES:].reshape(4, POSE_ERRORS)
            jitter_px2 = _by_errors(by_pose, px_per_m, motion, rig.shake is not None, clock_sigma_s, slopes)
            row[SHARED_SIGMA_PX] = math.sqrt(shared_px**2 + jitter_px2 / 2 + rig.shake_sigma_px**2)
    return measurement


@numba.njit(cache=True, nogil=True)
def _by_pose(x: float, y: float, focal_px: float, axes: np.ndarray, lever_m: np.ndarray) -> np.ndarray:
    """The four kinds of slope for a ball on the ray `x`, `y`, by the base's place and then by its turn."""
    by_pose, (a, b, c) = np.empty((4, 6)), lever_m
    i, j, k = focal_px * (x * axes[0] + y * axes[1] + axes[2])
    for axis, slope in enumerate((x, y)):
        p, q, r = axes[axis] - slope * axes[2]
        by_pose[axis] = 0.0, 0.0, 0.0, q * k - r * j, r * i - p * k, p * j - q * i
        by_pose[2 + axis] = -p, -q, -r, q * c - r * b, r * a - p * c, p * b - q * a
    return by_pose


@numba.njit(cache=True, nogil=True)
def _by_errors(
    by_pose: np.ndarray, px_per_m: float, motion: BaseMotion, sharpened: bool, clock_sigma_s: float, slopes: np.ndarray
) -> float:
    """Fills `slopes` for the pose's errors and then the clock's. Returns the variance that is new in each frame."""
    wander, quick = (SHARPENED_WANDER, 3) if sharpened else (WANDER, 6)  # the picture has taken out the quick turns
    for kind, error in np.ndindex(4, 6):
        slopes[kind, error] = (by_pose[kind] * motion.covariance_root[:, error]).sum()
        slopes[kind, -1] += by_pose[kind, error] * motion.rates[error] * clock_sigma_s * (error < quick)
    jitter_px2 = 0.0
    for axis, error in np.ndindex(2, 6):
        jitter_px2 += (wander * (slopes[axis, error] + px_per_m * slopes[2 + axis, error])) ** 2
        if error < quick:
            jitter_px2 += ((by_pose[axis, error] + px_per_m * by_pose[2 + axis, error]) * motion.jitter[error]) ** 2
    return jitter_px2


def line_of_sight(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From one eye's row of a measurement: where the eye was, and the unit vector toward the ball."""
    ray = row[[U_PX, V_PX, FOCAL_PX]] @ row[EYE_FROM_COURT:FIRST_ERROR].reshape(3, 3)
    return row[CENTRE:EYE_FROM_COURT], ray / np.linalg.norm(ray)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _seen_s(state: np.ndarray, row: np.ndarray) -> float:
    return float(row[SEEN_S] + (state[int(row[FIRST_ERROR]) + LAG_S] if row[IS_OTHER] else 0.0))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _miss(state: np.ndarray, knots: np.ndarray, t_s: float, row: np.ndarray) -> tuple[float, float, float]:
    """In u and v; and the pixels to a metre at the ball."""
    t_s, index, first = _seen_s(state, row) - t_s, 1, int(row[FIRST_ERROR])
    while index < len(knots) - 1 and knots[index, T_S] < t_s:
        index += 1
    x = y = depth = 0.0
    for axis in range(3):
        offset = between(knots[index - 1], knots[index], t_s, axis)[0] - row[CENTRE + axis]
        x += row[EYE_FROM_COURT + axis] * offset
        y += row[EYE_FROM_COURT + 3 + axis] * offset
        depth += row[EYE_FROM_COURT + 6 + axis] * offset
    scale = row[FOCAL_PX] / max(depth, MIN_DEPTH_M)
    u_px, v_px = row[U_PX] - x * scale, row[V_PX] - y * scale
    for error in range(POSE_ERRORS if first else 0):
        turn, shift = TURN_SLOPES + error, SHIFT_SLOPES + error
        u_px -= (row[turn] + scale * row[shift]) * state[first + error]
        v_px -= (row[turn + POSE_ERRORS] + scale * row[shift + POSE_ERRORS]) * state[first + error]
    return u_px, v_px, scale


@numba.njit(cache=True, nogil=True, error_model="numpy")
def residuals(state: np.ndarray, physics: np.ndarray, t_s: float, measurements: np.ndarray) -> np.ndarray:
    """Seen minus modelled, in standard deviations, (n, 4), for a ball that has `state` at `t_s`. In any order."""
    last_s = t_s
    for index, eye in np.ndindex(len(measurements), 2):
        if measurements[index, eye, SIGMA_PX]:
            last_s = max(last_s, _seen_s(state, measurements[index, eye]))
    knots, result = roll_out(state, physics, last_s - t_s + LAST_ROW_S, MAX_KNOTS), np.zeros((len(measurements), 4))
    for index in range(len(measurements)):
        left, right = measurements[index, LEFT], measurements[index, RIGHT]
        left_u = left_v = right_u = right_v = px_per_m = 0.0
        offset_px, row_offset_px = state[DISPARITY_PX], state[ROW_PX]
        if left[IS_OTHER] or right[IS_OTHER]:
            first = int(max(left[FIRST_ERROR], right[FIRST_ERROR]))
            offset_px, row_offset_px = state[first + OTHER_DISPARITY_PX], state[first + OTHER_ROW_PX]
        if left[SIGMA_PX]:
            left_u, left_v, px_per_m = _miss(state, knots, t_s, left)
        if right[SIGMA_PX]:
            right_u, right_v, _ = _miss(state, knots, t_s, right)
            right_u, right_v = right_u + offset_px, right_v + row_offset_px
        apart = math.hypot(left[SIGMA_PX], right[SIGMA_PX])
        shared = max(left[SHARED_SIGMA_PX], right[SHARED_SIGMA_PX])
        eyes = 2 if left[SIGMA_PX] and right[SIGMA_PX] else 1
        together = eyes * math.hypot(shared, apart / eyes)
        result[index, ACROSS], result[index, DOWN] = (left_u + right_u) / together, (left_v + right_v) / together
        if eyes > 1:
            apart = math.hypot(apart, LENS_SIGMA_PX * left[IS_OTHER])
            result[index, DISPARITY], result[index, ROW_ERROR] = (left_u - right_u) / apart, (left_v - right_v) / apart
        elif left[DIAMETER_PX]:
            size_px = left[DIAMETER_PX]
            larger_px = size_px - 2 * physics[RADIUS_M] * px_per_m - SIZE_PER_OFFSET * offset_px
            result[index, DISPARITY] = larger_px / (SIZE_SIGMA_PX + SIZE_SIGMA_SHARE * size_px)
    return result


@numba.njit(cache=True, nogil=True)
def linearise(
    state: np.ndarray, physics: np.ndarray, t_s: float, measurements: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals in one row, and the Jacobian of what is modelled."""
    misses = residuals(state, physics, t_s, measurements).reshape(-1)
    jacobian = np.zeros((len(misses), len(state)))
    for column in range(min(len(state), STATE_SIZE + POSE_ERRORS)):
        trial = nudged(state, column)
        if column >= STATE_SIZE:  # a measurement depends on one block only, so one trial serves them all
            trial[column + POSE_ERRORS :: POSE_ERRORS] += NUDGE
        other = residuals(trial, physics, t_s, measurements).reshape(-1)
        for row in range(len(misses)):
            first = int(max(measurements[row // 4, LEFT, FIRST_ERROR], measurements[row // 4, RIGHT, FIRST_ERROR]))
            if column < STATE_SIZE or first:
                own = column if column < STATE_SIZE else column - STATE_SIZE + first
                jacobian[row, own] = (misses[row] - other[row]) / NUDGE
    return misses, jacobian
