from argparse import Namespace
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ballsight.app.opening import files_read, open_source
from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.common.files import refuse_overwriting, require_suffix
from ballsight.config.checks import check_camera_name
from ballsight.config.settings import Settings
from ballsight.config.settings_file import load_settings
from ballsight.detect.lookout import is_side_by_side
from ballsight.geometry.court import NET_X_M
from ballsight.geometry.frame import LEFT
from ballsight.geometry.lens import FX
from ballsight.geometry.optics import Calibration
from ballsight.survey.findings import Fit
from ballsight.tools.calibrate import board
from ballsight.tools.calibrate.landmarks import LANDMARK_QUESTION, as_clicks, as_points, read_points
from ballsight.tools.calibrate.pose_fit import fit_points, rig_at
from ballsight.tools.calibrate.saving import save_pose
from ballsight.tools.view.picking import Click, pick

if TYPE_CHECKING:
    from ballsight.tools.calibrate.court_lines import CourtFit

STILL_FRAMES = 15


def main(arguments: Namespace) -> None:
    if arguments.method == "print":
        if arguments.source.lower().endswith(".pdf"):
            raise InputError(f"calibrate print reads no source: write --out {arguments.source}")
        require_suffix(arguments.out, (".pdf",))
        refuse_overwriting([arguments.out], [arguments.config])
        board.print_board(arguments.out)
        print(f"Wrote {arguments.out}. Print it on A3 or larger, lay the sheets as they say, and run calibrate board.")
        return
    if not arguments.config:
        raise InputError("calibrate writes the settings: give --config FILE, which ballsight init makes")
    if arguments.points and arguments.method != "points":
        raise InputError(f"--points belongs to calibrate points, not {arguments.method}")
    settings = load_settings(arguments.config)
    if arguments.camera:
        check_camera_name(settings, arguments.camera)
        settings = settings.for_camera(arguments.camera)
    if arguments.base_at and not settings.base:
        raise InputError("--base-at needs a [base] section in the settings")
    if settings.base and arguments.method in ("court", "points") and not arguments.base_at:
        raise InputError("the mount needs to know where the base stands on the court: give --base-at X Y YAW_DEG")
    # It stands still now, and any old pose may be another camera's.
    still = settings.model_copy(update={"base": None}).with_keys("camera", serial=None, images=None)
    source, still = open_source(arguments.source, still)
    with closing(source):
        if arguments.method == "court":
            _from_lines(arguments, settings, source)
            return
        if not source.calibration and (arguments.method != "points" or settings.base):
            raise InputError(f"calibrate {arguments.method} needs a stereo camera: use zed, or set camera.calibration")
        image, up = source.still(count=STILL_FRAMES), None if arguments.ignore_imu else source.up()
        clicking = arguments.method == "points" and not arguments.points
        lines = _lines_if_any(image, source, settings, arguments) if clicking or not source.calibration else None
        calibration = source.calibration or _one_lens(image, settings, lines)
        save = partial(
            save_pose,
            arguments.config,
            calibration,
            up=up,
            base_at=arguments.base_at,
            relative_to="base" if settings.base else "court",
            focal_px=None if source.calibration else round(float(calibration.lenses[LEFT][FX]), 1),
            camera=arguments.camera,
        )
        if arguments.method == "bounces":  # which keep the place that they were given
            from ballsight.tools.calibrate.bounces import watch_bounces  # the detector is slow to load

            save(watch_bounces(source, still, arguments.device, arguments.duration), base_at=None, relative_to=None)
        elif arguments.method == "board":
            save(board.fit_board(calibration, image, tuple(arguments.board_at)))
        elif arguments.points:
            save(fit_points(calibration, read_points(arguments.points, calibration)))
        else:
            eyes = 2 if source.calibration else 1
            start = as_clicks(rig_at(calibration, lines.fit.pose), eyes) if lines else ()
            question, stated = LANDMARK_QUESTION._replace(eyes=eyes, start=start), _stated(arguments, settings)
            may_be_far = bool(arguments.camera or (stated and stated[0] > NET_X_M))
            pick(image, question, arguments.address, lambda clicks: save(_fit_clicks(calibration, clicks, may_be_far)))


def _fit_clicks(calibration: Calibration, clicks: list[Click], may_be_far: bool) -> Fit:
    if (fit := fit_points(calibration, as_points(clicks))).pose[0] > NET_X_M and not may_be_far:
        raise InputError(
            f"these clicks put the camera in the far half, at x = {fit.pose[0]:.1f} m. Points called near are at the "
            "robot's end. If the camera really is there, give it a rough camera.position first"
        )
    return fit


def _stated(arguments: Namespace, settings: Settings) -> list[float] | None:
    camera = settings.camera
    if arguments.base_at:
        return [*arguments.base_at[:2], 1.0, arguments.base_at[2] + camera.yaw_deg, 0.0, 0.0]
    return [*camera.position, camera.yaw_deg, camera.pitch_deg, camera.roll_deg] if camera.position else None


def _fit_lines(image: np.ndarray, source: Source, settings: Settings, arguments: Namespace) -> CourtFit:
    from ballsight.tools.calibrate import court_lines  # compiled, and so slow to load

    if source.calibration:
        return court_lines.fit_stereo(image, source.calibration, _stated(arguments, settings))
    focal_px = settings.one_camera.focal_px if settings.one_camera else None
    return court_lines.fit_one_camera(image, focal_px, _stated(arguments, settings))


def _lines_if_any(image: np.ndarray, source: Source, settings: Settings, arguments: Namespace) -> CourtFit | None:
    _refuse_uncalibrated_pair(image, source)
    with suppress(InputError):
        return _fit_lines(image, source, settings, arguments) if settings.court.lines else None
    return None


def _refuse_uncalibrated_pair(image: np.ndarray, source: Source) -> None:
    if not source.calibration and is_side_by_side(image):
        raise InputError("the pictures are a stereo pair, and there is no calibration: set camera.calibration")


def _one_lens(image: np.ndarray, settings: Settings, lines: CourtFit | None) -> Calibration:
    if settings.one_camera:
        return Calibration.of_one_eye(settings.one_camera.focal_px, *image.shape[1::-1])
    if not lines:
        raise InputError("no court lines show this camera's focal length: set one_camera.focal_px, and try again")
    return lines.calibration


def _from_lines(arguments: Namespace, settings: Settings, source: Source) -> None:
    from ballsight.tools.calibrate import court_lines

    picture = arguments.picture or arguments.config.with_name(
        f"{arguments.config.stem}-{arguments.camera or 'court'}.png"
    )
    require_suffix(picture, (".png",))
    refuse_overwriting([picture], [arguments.config, *files_read(arguments.source, settings)])
    _refuse_uncalibrated_pair(image := source.still(count=STILL_FRAMES), source)
    if settings.base and not source.calibration:
        raise InputError("a moving base needs a stereo camera: use zed, or set camera.calibration")
    found = _fit_lines(image, source, settings, arguments)
    focal_px = None if source.calibration else round(float(found.calibration.lenses[LEFT][FX]), 1)
    court_lines.save_picture(picture, image, found)
    save_pose(
        arguments.config,
        found.calibration,
        found.fit,
        up=None if arguments.ignore_imu else source.up(),
        base_at=arguments.base_at,
        relative_to="base" if settings.base else "court",
        focal_px=focal_px,
        camera=arguments.camera,
    )
    print(f"{found.remark}\nLook at {picture}: its dots should lie on the lines.")
    if arguments.camera and not _stated(arguments, settings):
        print("If this camera is in the far half, give it a rough position and yaw_deg, and run this again.")
