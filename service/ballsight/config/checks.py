"""Refuses settings that are each valid, but contradict each other or the source."""

import logging
from pathlib import Path

from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings, Settings

log = logging.getLogger(__name__)


def check_pose_frame(settings: Settings) -> None:
    if settings.camera.relative_to not in (None, "base" if settings.base else "court"):
        remedy = "calibrate the mount with --base-at" if settings.base else "put [base] back, or calibrate again"
        raise InputError(
            f"the camera's pose is relative to the {settings.camera.relative_to}, but [base] has changed: {remedy}"
        )


def check_stereo_pose(camera: CameraSettings, serial: int | None = None, images: str | None = None) -> None:
    """`serial` and `images` describe the source, as far as it is known."""
    if camera.position is None:
        raise InputError(
            "a stereo camera needs its pose: run ballsight calibrate court, or measure the left lens and set position, "
            "yaw_deg, pitch_deg and roll_deg under [camera] in the --config file"
        )
    if camera.serial and serial and camera.serial != serial:
        raise InputError(f"the pose is that of camera {camera.serial}, and this is {serial}: run ballsight calibrate")
    if camera.images and images and camera.images != images:
        raise InputError(f"the pose is for {camera.images} images, and these are {images}: run ballsight calibrate")


def check_settings(settings: Settings, *, stereo: bool) -> None:
    check_pose_frame(settings)
    one_camera, detector, position = settings.one_camera, settings.detector, settings.camera.position
    verifies = detector.verify or detector.name == "two-stage"
    for clash, problem in (
        (settings.base and not stereo, "[base] needs a stereo camera: set camera.calibration, or remove [base]"),
        (settings.base and settings.wall, "a wall's corners are pixels of a fixed camera: remove [base]"),
        (one_camera and stereo, "[one_camera] is for a source with no stereo calibration: remove it"),
        (one_camera and not position, "[one_camera] needs the pose: set camera.position and its angles"),
        (one_camera and settings.predictor.name != "flight", "[one_camera] works only with the flight predictor"),
        (
            settings.other_cameras and not (stereo or one_camera),
            "other cameras need the main one's pose: run ballsight calibrate court",
        ),
        (detector.name == "colour" and detector.model, "the colour detector has no model: remove it"),
        (detector.verifier and not verifies, "detector.verifier needs verify = true"),
    ):
        if clash:
            raise InputError(problem)
    if stereo:
        check_stereo_pose(settings.camera)


def check_camera_name(settings: Settings, name: str) -> None:
    if name not in settings.other_cameras:
        raise InputError(f"the settings have no [other_cameras.{name}]: add it, or check the name")


def warn_of_omissions(settings: Settings, *, stereo: bool) -> None:
    unset = [name for name in ("yaw_deg", "pitch_deg", "roll_deg") if name not in settings.camera.model_fields_set]
    if unset and (stereo or settings.one_camera):
        log.warning("taking 0 for camera.%s", ", ".join(unset))
    if settings.camera.position and not stereo and not settings.one_camera:
        log.warning("camera.position is set but camera.calibration is not, so this is one camera: no 3D, no landing")


def check_poses(settings: Settings, poses_file: Path | None) -> None:
    if poses_file and not settings.base:
        raise InputError("--poses needs a [base] section in the settings, which makes [camera] the mount on the base")
