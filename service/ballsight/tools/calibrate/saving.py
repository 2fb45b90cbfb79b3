"""Checks a fitted pose against the IMU, and writes it to the settings."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ballsight.common.errors import InputError
from ballsight.config.settings_file import write_settings
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import tilt_between_deg
from ballsight.survey.findings import Fit
from ballsight.tools.calibrate.pose_fit import mount_on

IMU_TOLERANCE_DEG = 2.0
RANGE_M = 6.0  # about where a ball bounces


def save_pose(
    config: Path,
    calibration: Calibration,
    fit: Fit,
    *,
    up: np.ndarray | None,
    base_at: Sequence[float] | None,
    relative_to: str | None,
    focal_px: float | None = None,
    camera: str | None = None,
) -> str:
    """Returns what it printed. `up` is the IMU's. Without `relative_to` the file keeps its own.

    `focal_px` is that of a single camera. `camera` names any but the main one.
    """
    apart_deg = None if up is None else tilt_between_deg(fit.pose, up)
    if apart_deg and apart_deg > IMU_TOLERANCE_DEG:
        raise InputError(
            f"the fit's tilt is {apart_deg:.1f} degrees from the IMU's: check it, or on a slope give --ignore-imu"
        )
    pose = mount_on(fit.pose, *base_at) if base_at else fit.pose
    position, angles = pose[:3].round(4).tolist(), pose[3:].round(3).tolist()
    keys = {"position": position, **dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), angles, strict=True))}
    identity = {} if focal_px else {"serial": calibration.serial, "images": calibration.images}
    identity |= {"relative_to": relative_to} if relative_to else {}
    lens = {"focal_px": focal_px} if focal_px else {}
    own = {"camera": keys | identity} | ({"one_camera": lens} if lens else {})
    write_settings(config, {f"other_cameras.{camera}": keys | identity | lens} if camera else own)
    far_m = math.hypot(fit.position_sigma_m, RANGE_M * math.radians(fit.angle_sigma_deg))
    lines = [
        ", ".join(f"{name} = {value}" for name, value in keys.items()),
        f"The pose is good to {100 * fit.position_sigma_m:.1f} cm and {fit.angle_sigma_deg:.2f} degrees, which is "
        f"{100 * far_m:.1f} cm at {RANGE_M:g} m (one standard deviation; the misfit is {fit.misfit_px:.2f} px).",
    ]
    if apart_deg is not None:
        lines.append(f"The IMU agrees on the tilt, to {apart_deg:.1f} degrees.")
    print(report := "\n".join([*lines, f"Wrote {config}."]))
    return report
