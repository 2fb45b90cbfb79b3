"""Everything that one stereo picture says of the set-up."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ballsight.geometry.frame import LEFT
from ballsight.geometry.rig import Rig, poses_apart
from ballsight.survey.court_fit import DISPARITY, POSE, RIGHT_ROLL, RIGHT_ZOOM, ROW, at_end_of, fit_pair, search
from ballsight.survey.eye_check import EyeCheck, check_eyes
from ballsight.survey.ridges import whiteness

MIN_BASELINE_M = 0.015  # a photograph of a court shows none, and no stereo camera has so little
MAX_POSITION_SIGMA_M, MAX_ANGLE_SIGMA_DEG = 0.05, 0.4  # a pose that is less sure is of no use
# A fit that ends further than this from its start may have settled on the wrong lines, so only a search is believed.
NEAR_M, NEAR_DEG = 0.1, 0.7

Pose = tuple[float, float, float, float, float, float]


class Fit(NamedTuple):
    pose: np.ndarray  # x, y, z in metres; yaw, pitch, roll in degrees
    sigmas: np.ndarray  # 0 for what was not measured
    misfit_px: float

    @property
    def position_sigma_m(self) -> float:
        return math.hypot(*self.sigmas[:3])

    @property
    def angle_sigma_deg(self) -> float:
        return math.hypot(*self.sigmas[3:])

    @property
    def is_sure(self) -> bool:
        return self.position_sigma_m <= MAX_POSITION_SIGMA_M and self.angle_sigma_deg <= MAX_ANGLE_SIGMA_DEG


class CourtCheck(BaseModel):
    pose: Pose
    sigmas: Pose
    disparity_offset_px: float
    row_offset_px: float
    right_zoom: float = 0.0  # these two are as `Rig.with_offsets` takes them
    right_roll_rad: float = 0.0
    baseline_m: float  # the distance between the eyes that the lines show
    baseline_sigma_m: float
    misfit_px: float

    @property
    def offsets(self) -> tuple[float, float, float, float]:
        return self.disparity_offset_px, self.row_offset_px, self.right_zoom, self.right_roll_rad

    @property
    def fit(self) -> Fit:
        return Fit(np.array(self.pose), np.array(self.sigmas), self.misfit_px)


class Survey(BaseModel):
    eyes: EyeCheck | None
    court: CourtCheck | None
    assumed_pose: Pose  # where the camera was taken to be
    up: tuple[float, ...] | None = None  # the IMU's
    after_knock: bool = False


def find_court(image: np.ndarray, rig: Rig, *, anywhere: bool) -> CourtCheck | None:
    """Near the rig's pose; or failing that, if asked, `anywhere` at the same end."""
    whites = [whiteness(eye) for eye in np.hsplit(image, 2)]
    fit = fit_pair(whites, rig, rig.pose)
    if fit and np.greater(poses_apart(fit.unknowns[POSE], rig.pose), (NEAR_M, NEAR_DEG)).any():
        fit, anywhere = None, True
    if not fit and anywhere and (rough := search(whites[LEFT], rig.lenses[LEFT])):
        fit = fit_pair(whites, rig, at_end_of(rig.pose, rough.pose))
    if not fit or abs(fit.baseline_m) < MIN_BASELINE_M:
        return None
    found = CourtCheck(
        pose=at_end_of(rig.pose, fit.unknowns[POSE]).tolist(),
        sigmas=fit.sigmas[POSE].tolist(),
        disparity_offset_px=fit.unknowns[DISPARITY],
        row_offset_px=fit.unknowns[ROW],
        right_zoom=fit.unknowns[RIGHT_ZOOM],
        right_roll_rad=fit.unknowns[RIGHT_ROLL],
        baseline_m=fit.baseline_m,
        baseline_sigma_m=fit.baseline_sigma_m,
        misfit_px=fit.misfit_px,
    )
    return found if found.fit.is_sure else None


def survey(image: np.ndarray, up: tuple[float, ...] | None, rig: Rig, *, lines: bool, anywhere: bool) -> Survey:
    """Offsets are from the calibration as it was given, whatever the rig has already allowed for."""
    rig = rig.with_offsets(0.0, 0.0)
    found = find_court(image, rig, anywhere=anywhere) if lines else None
    eyes = check_eyes(image, rig.at_pose(found.pose) if found else rig)
    return Survey(eyes=eyes, court=found, assumed_pose=rig.pose.tolist(), up=up)
