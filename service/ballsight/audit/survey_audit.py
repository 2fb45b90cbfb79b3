"""Judges the set-up by a still picture: the eyes' agreement, the court's lines and the IMU."""

import numpy as np

from ballsight.audit.flight_audit import Finding
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import tilt_between_deg
from ballsight.survey.court_fit import USUAL_WIDTH_PX
from ballsight.survey.eye_check import MAX_OFFSET_PX
from ballsight.survey.findings import Survey

# The lines may show another baseline than the calibration's by this share, plus this many standard deviations.
BASELINE_SHARE, BASELINE_SIGMAS = 0.05, 3.0
MAX_MISFIT_PX = 1.2  # of the lines in both eyes, in a picture that is 1280 px wide
MAX_IMU_TILT_DEG = 3.0  # a court drains by under 1 degree, and the IMU is mounted to about as much

_EYES = {
    "swapped": "The left and right pictures are swapped. Put the left eye's picture on the left.",
    "rectified": "The pictures are already rectified, and the calibration is for raw ones. "
    'Set camera.images = "rectified", or give the raw pictures.',
    "disagree": "The two eyes do not fit the calibration: their rows differ by {row_offset_px:.1f} px, give or take "
    "{scatter_px:.1f}. Check that camera.calibration is this very camera's file.",
    "too_far": "With a baseline of {baseline_m:.3g} m, the scene would lie far under the ground. Check that the "
    "calibration's T is in metres or millimetres, and not in squares of the board.",
}


def calibration_finding(survey: Survey, calibration: Calibration) -> Finding | None:
    baseline_m, seen = float(np.linalg.norm(calibration.translation_m)), survey.court
    scale = max(1.0, calibration.width_px / USUAL_WIDTH_PX)
    if survey.eyes and survey.eyes.verdict != "agree":
        advice = _EYES[survey.eyes.verdict].format(baseline_m=baseline_m, **dict(survey.eyes))
    elif seen and seen.baseline_m < 0:
        advice = _EYES["swapped"]
    elif (
        seen
        and abs(seen.baseline_m - baseline_m) > BASELINE_SHARE * baseline_m + BASELINE_SIGMAS * seen.baseline_sigma_m
    ):
        advice = (
            f"The court's lines put the eyes {seen.baseline_m:.3f} m apart, and the calibration {baseline_m:.3f} m. "
            "Check that it is this camera's file, and that its T is in metres or millimetres."
        )
    elif seen and (abs(seen.disparity_offset_px) > MAX_OFFSET_PX * scale or seen.misfit_px > MAX_MISFIT_PX * scale):
        advice = (
            f"The court's lines do not fit the calibration: their disparity is {seen.disparity_offset_px:.1f} px "
            f"off, and they bend by {seen.misfit_px:.1f} px. Check that camera.calibration is this very camera's file."
        )
    else:
        return None
    return Finding("bad_calibration", advice)


def imu_finding(survey: Survey) -> Finding | None:
    if (
        not survey.up
        or survey.court
        or (apart_deg := tilt_between_deg(survey.assumed_pose, survey.up)) < MAX_IMU_TILT_DEG
    ):
        return None
    return Finding(
        "bad_pose",
        f"The camera's IMU puts its tilt {apart_deg:.1f} degrees from the stated one. "
        "Check the signs of pitch_deg and roll_deg, or run ballsight calibrate.",
    )
