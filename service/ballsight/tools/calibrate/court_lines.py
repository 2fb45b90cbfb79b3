"""The pose from the court's painted lines, with no clicks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ballsight.audit.survey_audit import calibration_finding
from ballsight.common.errors import InputError
from ballsight.common.files import replacing
from ballsight.geometry.frame import LEFT
from ballsight.geometry.lens import FX, centred_lens
from ballsight.geometry.optics import Calibration
from ballsight.survey.court_fit import POSE, ZOOM, EyeFit, at_end_of, search
from ballsight.survey.findings import Fit, survey
from ballsight.survey.paint_lines import ENDS_M
from ballsight.survey.ridges import whiteness
from ballsight.tools.calibrate.pose_fit import rig_at

MAX_FOCAL_SIGMA = 0.03  # as a share; a view from straight behind tells the focal length from the distance poorly
LINE_POINTS, DOT_BGR = 120, (255, 0, 255)
_NO_COURT = (
    "no court was found, or two places on it fit equally well. The camera must see five of its lines, with at least "
    "one along the court and one across it. Aim it lower, or use calibrate points"
)


class CourtFit(NamedTuple):
    fit: Fit
    calibration: Calibration
    remark: str


def _find(image: np.ndarray, lens: np.ndarray, *, any_focal_length: bool) -> EyeFit:
    if found := search(whiteness(image), lens, any_focal_length=any_focal_length):
        return found
    raise InputError(_NO_COURT)


def fit_stereo(image: np.ndarray, calibration: Calibration, stated: Sequence[float] | None) -> CourtFit:
    """Of the court's two ends it takes that of the `stated` pose, or else the camera's own."""
    left = _find(np.hsplit(image, 2)[LEFT], calibration.lenses[LEFT], any_focal_length=False)
    pose = at_end_of(stated, left.pose)
    rig = rig_at(calibration, pose)
    found = survey(image, None, rig, lines=True, anywhere=False)
    if wrong := calibration_finding(found, calibration):
        raise InputError(f"the calibration does not fit the pictures. {wrong.advice}")
    if not (seen := found.court):
        raise InputError(
            "the left eye sees a court, but the two eyes together do not place it: it is a picture of one, "
            "or too little of it is in view. Aim the camera lower, or use calibrate points"
        )
    remark = (
        f"The eyes are off their calibration by {seen.disparity_offset_px:.2f} px in disparity and "
        f"{seen.row_offset_px:.2f} px in rows. The service measures both again whenever it runs."
    )
    return CourtFit(seen.fit, calibration, remark)


def fit_one_camera(image: np.ndarray, focal_px: float | None, stated: Sequence[float] | None) -> CourtFit:
    """Without `focal_px` it finds that too."""
    height_px, width_px = image.shape[:2]
    start_px = focal_px or width_px
    lens = centred_lens(start_px, width_px, height_px)
    found = _find(image, lens, any_focal_length=not focal_px)
    if found.sigmas[ZOOM] > MAX_FOCAL_SIGMA:
        raise InputError("the lines do not show the focal length from here: set one_camera.focal_px, and try again")
    found_px = found.lens[FX] * math.exp(found.unknowns[ZOOM])
    misfit_px = float(np.sqrt(np.mean(found.misses_px[found.on_paint] ** 2)))
    return CourtFit(
        Fit(at_end_of(stated, found.pose), found.sigmas[POSE], misfit_px),
        Calibration.of_one_eye(found_px, width_px, height_px),
        f"The focal length is {found_px:.0f} px, "
        + ("as stated." if focal_px else f"give or take {found_px * found.sigmas[ZOOM]:.0f}."),
    )


def save_picture(path: Path, image: np.ndarray, found: CourtFit) -> None:
    """The left eye's picture, with dots where the fit puts the lines."""
    picture, rig = image[:, : found.calibration.width_px].copy(), rig_at(found.calibration, found.fit.pose)
    for point_m in np.linspace(ENDS_M[:, 0], ENDS_M[:, 1], LINE_POINTS).reshape(-1, 3):
        if pixel := rig.project(LEFT, point_m):
            cv2.circle(picture, (round(16 * pixel[0]), round(16 * pixel[1])), 24, DOT_BGR, -1, cv2.LINE_AA, 4)
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
