"""The camera's exact pose, from the court's lines in one eye or in two."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numba
import numpy as np

from ballsight.geometry import court
from ballsight.geometry.frame import LEFT, RIGHT
from ballsight.geometry.lens import FX, FY
from ballsight.geometry.rig import Rig, angles_deg, court_from_camera, widest_ray
from ballsight.survey.court_search import rough_poses
from ballsight.survey.line_samples import LINE, RAY_X, RAY_Y, WIDTH_PX, at_middle_row, sample_lines
from ballsight.survey.paint_lines import (
    AXIS,
    BASELINE_INSET_SIGMA_M,
    ENDS_M,
    FAR_BASELINE,
    LINES,
    NEAR_BASELINE,
    other_end,
)

# The unknowns are the pose, then these. The zoom scales the focal length. The last five are the right eye's errors.
POSE = slice(0, 6)
ZOOM, BASELINE_INSET, DISPARITY, ROW, RIGHT_ZOOM, RIGHT_ROLL, STRETCH_M = range(6, 13)
UNKNOWNS = 13
FREE = 1e3
# Standard deviations of the unknowns before the fit. One of 0 is held.
ONE_EYE = np.array([FREE] * 6 + [0, BASELINE_INSET_SIGMA_M, 0, 0, 0, 0, 0])
ONE_EYE_ANY_LENS = ONE_EYE + np.eye(UNKNOWNS)[ZOOM]
ON_THE_SPOT = np.array([0, 0, 0, *ONE_EYE_ANY_LENS[3:]])  # it may turn and zoom
TWO_EYES = np.array([*ONE_EYE[:DISPARITY], FREE, FREE, 1e-3, 1e-3, 0])
TWO_EYES_ANY_BASELINE = TWO_EYES + FREE * np.eye(UNKNOWNS)[STRETCH_M]

# Lengths in the picture are for one that is 1280 px wide, and scale with it.
USUAL_WIDTH_PX = 1280
GATES_PX = (12.0, 5.0, 2.5)  # across a line, as the pose gets better
SIGMA_PX, EDGE_SIGMA_PX = 0.15, 0.15  # of a sample; and more at 45 degrees from the axis, where a lens is less known
ON_LINE_PX = 2.0  # a lens that has some distortion left bends a line this far
SHARED_SAMPLES = 12  # this many neighbours share their errors
ITERATIONS, NUDGE = 4, 1e-6
THIN_PX = 0.5  # a line that should look thinner may well be invisible
# A court has this many lines, each at least half on paint; and this share of all its visible length is on paint.
MIN_LINES, MIN_LINE_SAMPLES, MIN_LINE_SHARE, MIN_SHARE = 5, 4, 0.5, 0.7
RIVAL_SHARE, SAME_POSE_SHARE = 0.9, 0.15  # a pose that is another by this share of its height must explain clearly less
FOCAL_SHARES = np.geomspace(0.35, 3.0, 28)  # of the picture's longer side: from a wide action camera to a long lens


class EyeFit(NamedTuple):
    unknowns: np.ndarray
    sigmas: np.ndarray
    lens: np.ndarray
    samples: np.ndarray
    misses_px: np.ndarray  # NaN where no paint was found
    tolerance_px: float

    @property
    def pose(self) -> np.ndarray:
        return self.unknowns[POSE]

    @property
    def on_paint(self) -> np.ndarray:
        return np.abs(self.misses_px) < self.tolerance_px

    @property
    def support(self) -> float:
        """The samples that are on paint, less half of those that should be."""
        return float(self.on_paint.sum() - (~self.on_paint & (self.samples[:, WIDTH_PX] > THIN_PX)).sum() / 2)

    @property
    def is_court(self) -> bool:
        lines, on_paint = self.samples[:, LINE].astype(int), self.on_paint
        found, expected = np.bincount(lines, on_paint, len(LINES)), np.bincount(lines, None, len(LINES))
        seen = (found >= MIN_LINE_SAMPLES) & (found >= MIN_LINE_SHARE * expected)
        visible = on_paint | (self.samples[:, WIDTH_PX] > THIN_PX)
        both_ways = len(set(LINES[seen, AXIS])) > 1
        return bool(both_ways and seen.sum() >= MIN_LINES and on_paint.sum() >= MIN_SHARE * visible.sum())


class PairFit(NamedTuple):
    unknowns: np.ndarray
    sigmas: np.ndarray
    misfit_px: float
    baseline_m: float  # the distance between the eyes that the lines show
    baseline_sigma_m: float


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _misses_px(
    samples: np.ndarray,
    eye_from_court: np.ndarray,
    centre_m: np.ndarray,
    focal_px: float,
    unknowns: np.ndarray,
    right: bool,
) -> np.ndarray:
    """How far each sample is from its line, in undistorted pixels."""
    normals, misses_px = np.zeros((len(LINES), 3)), np.empty(len(samples))
    for line in range(len(LINES)):
        inset_m = unknowns[BASELINE_INSET] * ((line == NEAR_BASELINE) - (line == FAR_BASELINE))
        x_m, y_m = ENDS_M[line, 0, 0] + inset_m - centre_m[0], ENDS_M[line, 0, 1] - centre_m[1]
        normal = (
            (centre_m[2], 0.0, x_m) if LINES[line, AXIS] else (0.0, centre_m[2], y_m)
        )  # of its plane through the eye
        for row, column in np.ndindex(3, 3):
            normals[line, row] += eye_from_court[row, column] * normal[column]
    for index in range(len(samples)):
        x, y, normal_row = samples[index, RAY_X], samples[index, RAY_Y], normals[int(samples[index, LINE])]
        if right:
            x, y = (
                x + unknowns[DISPARITY] / focal_px + unknowns[RIGHT_ZOOM] * x - unknowns[RIGHT_ROLL] * y,
                y + unknowns[ROW] / focal_px + unknowns[RIGHT_ZOOM] * y + unknowns[RIGHT_ROLL] * x,
            )
        distance = normal_row[0] * x + normal_row[1] * y + normal_row[2] * math.exp(unknowns[ZOOM])
        misses_px[index] = focal_px * distance / math.hypot(normal_row[0], normal_row[1])
    return misses_px


def _solve(
    misses_px: Callable[[np.ndarray], np.ndarray],
    samples: np.ndarray,
    start: np.ndarray,
    priors: np.ndarray,
    robust_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The unknowns and their standard deviations, by Gauss-Newton steps with Cauchy's weights."""
    unknowns, free, sigmas = start.copy(), np.flatnonzero(priors), np.zeros(UNKNOWNS)
    variances_px2 = SIGMA_PX**2 + (EDGE_SIGMA_PX * (samples[:, RAY_X] ** 2 + samples[:, RAY_Y] ** 2)) ** 2
    prior, centre = np.diag(priors[free] ** -2.0), np.where(priors < FREE, 0, start)
    for _ in range(ITERATIONS):
        misses = misses_px(unknowns)
        jacobian = np.array([misses_px(unknowns + NUDGE * np.eye(UNKNOWNS)[index]) - misses for index in free]) / NUDGE
        weights = 1 / variances_px2 / (1 + (misses / robust_px) ** 2) / SHARED_SAMPLES
        information = jacobian * weights @ jacobian.T + prior
        unknowns[free] -= np.linalg.solve(
            information, jacobian @ (weights * misses) + prior @ (unknowns - centre)[free]
        )
        unknowns[ZOOM] = np.clip(unknowns[ZOOM], -1, 1)
    scatter = max(1.0, SHARED_SAMPLES * float(weights @ misses**2) / max(1, len(misses)))
    sigmas[free] = np.sqrt(scatter * np.abs(np.linalg.inv(information).diagonal()))
    return unknowns, sigmas


def _eye_misses_px(samples: np.ndarray, focal_px: float, unknowns: np.ndarray) -> np.ndarray:
    return _misses_px(samples, court_from_camera(*unknowns[3:6]).T.copy(), unknowns[:3], focal_px, unknowns, False)


def refine(white: np.ndarray, lens: np.ndarray, pose: np.ndarray, priors: np.ndarray = ONE_EYE) -> EyeFit:
    """From a pose that puts the lines within some pixels of their places."""
    scale, unknowns = white.shape[1] / USUAL_WIDTH_PX, np.concatenate([pose, np.zeros(UNKNOWNS - len(pose))])
    lens, widest = lens.copy(), widest_ray(lens)
    for gate_px in GATES_PX:
        lens[[FX, FY]] *= math.exp(unknowns[ZOOM])
        unknowns[ZOOM], axes = 0.0, court_from_camera(*unknowns[3:6]).T.copy()
        samples = sample_lines(white, lens, widest, axes, unknowns[:3], gate_px * max(1.0, scale))
        found = samples[~np.isnan(samples[:, RAY_X])]
        misses_px = partial(_eye_misses_px, found, lens[FX])
        unknowns, sigmas = _solve(misses_px, found, unknowns, priors, gate_px * max(1.0, scale) / 5)
    return EyeFit(
        unknowns, sigmas, lens, samples, _eye_misses_px(samples, lens[FX], unknowns), ON_LINE_PX * max(1.0, scale)
    )


def search(white: np.ndarray, lens: np.ndarray, *, any_focal_length: bool = False) -> EyeFit | None:
    """The pose at one of the court's two ends. None if there is no court, or if two places fit about as well."""
    fits = []
    focals_px = (FOCAL_SHARES * max(white.shape)).tolist() if any_focal_length else [lens[FX]]
    for pose, focal_px in rough_poses(white, lens, focals_px):
        zoomed = lens.copy()
        zoomed[[FX, FY]] *= focal_px / lens[FX]
        fits.append(refine(white, zoomed, pose, ONE_EYE_ANY_LENS if any_focal_length else ONE_EYE))
    if not (courts := sorted((fit for fit in fits if fit.is_court), key=lambda fit: -fit.support)):
        return None
    best, *rivals = courts
    for rival in rivals:
        apart_m = np.linalg.norm((at_end_of(best.pose, rival.pose) - best.pose)[:3])
        if rival.support > RIVAL_SHARE * best.support and apart_m > SAME_POSE_SHARE * best.pose[2] + 3 * math.hypot(
            *best.sigmas[:3]
        ):
            return None
    return best


def at_end_of(stated: Sequence[float] | np.ndarray | None, pose: np.ndarray) -> np.ndarray:
    """`pose`, or its twin at the other end: the one that is more like `stated`, or without that the one at x = 0."""

    def unlikeness(one: np.ndarray) -> float:
        if stated is None:
            return float(one[0])
        return math.dist(one[:2], stated[:2]) - court.NET_X_M / 2 * math.cos(math.radians(one[3] - stated[3]))

    wrapped = np.concatenate([pose[:3], angles_deg(court_from_camera(*pose[3:]))])
    return min(wrapped, other_end(wrapped), key=unlikeness)


def fit_pair(whites: Sequence[np.ndarray], rig: Rig, left_pose: np.ndarray) -> PairFit | None:
    """From a close pose of the left eye. None if either eye does not see a court from about there."""
    if not (left := refine(whites[LEFT], rig.lenses[LEFT], left_pose)).is_court:
        return None
    placed = rig.at_pose(left.pose)
    angles = angles_deg(placed.eye_from_court[RIGHT].T)
    # If the stated baseline is far too wide, or the court is a photograph, the left eye's place is the better start.
    starts = (np.array([*centre_m, *angles]) for centre_m in placed.centres_m[::-1])
    rights = (refine(whites[RIGHT], rig.lenses[RIGHT], start) for start in starts)
    if not (right := next((fit for fit in rights if fit.is_court), None)):
        return None
    samples = [at_middle_row(fit.samples[fit.on_paint], rig, eye) for eye, fit in enumerate((left, right))]
    calibration = rig.calibration
    toward_right = -calibration.right_from_left.T @ calibration.translation_m / rig.baseline_m

    def misses_px(unknowns: np.ndarray) -> np.ndarray:
        rotation = court_from_camera(*unknowns[3:6])
        right_m = unknowns[:3] + rotation @ toward_right * (rig.baseline_m + unknowns[STRETCH_M])
        axes, centres_m = (rotation.T.copy(), calibration.right_from_left @ rotation.T), (unknowns[:3], right_m)
        return np.concatenate(
            [
                _misses_px(samples[eye], axes[eye], centres_m[eye], rig.focal_px, unknowns, bool(eye))
                for eye in (LEFT, RIGHT)
            ]
        )

    both, start = np.vstack(samples), left.unknowns.copy()
    start[STRETCH_M] = (right.pose[:3] - left.pose[:3]) @ placed.eye_from_court[LEFT].T @ toward_right - rig.baseline_m
    stretched, stretched_sigmas = _solve(misses_px, both, start, TWO_EYES_ANY_BASELINE, left.tolerance_px)
    start = np.where(TWO_EYES > 0, stretched, 0)
    unknowns, sigmas = _solve(misses_px, both, start, TWO_EYES, left.tolerance_px / 4)
    misfit_px = float(np.sqrt(np.mean(misses_px(unknowns) ** 2)))
    return PairFit(
        unknowns, sigmas, misfit_px, rig.baseline_m + float(stretched[STRETCH_M]), stretched_sigmas[STRETCH_M]
    )
