import itertools
import logging
import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from ballsight.calibrate import board
from ballsight.calibrate.fit import Fit, Point, fit_points, mount_on, tilt_between_deg
from ballsight.calibrate.landmarks import read_points
from ballsight.calibration import Calibration
from ballsight.camera.source import Fault, Source
from ballsight.camera.sources import open_source
from ballsight.errors import InputError
from ballsight.files import refuse_overwriting, require_suffix
from ballsight.frame import Frame
from ballsight.settings import Settings, load_settings
from ballsight.settings_writer import write_settings

log = logging.getLogger(__name__)

STILL_FRAMES, MAX_FAULTS = 15, 20
IMU_TOLERANCE_DEG = 2.0
RANGE_M = 6.0


def main(options: Namespace) -> None:
    if options.method == "print":
        require_suffix(options.out, (".pdf",))
        refuse_overwriting([options.out], [options.config])
        board.print_board(options.out)
        print(f"Wrote {options.out}. Print it on A3 or larger, lay the sheets as they say, and run calibrate board.")
        return
    if not options.config:
        raise InputError("calibrate writes the settings: give --config FILE, which ballsight init makes")
    if options.points and options.method != "points":
        raise InputError(f"--points belongs to calibrate points, not {options.method}")
    settings = load_settings(options.config)
    if options.base_at and not settings.base:
        raise InputError("--base-at needs a [base] section in the settings")
    if settings.base and options.method == "points" and not options.base_at:
        raise InputError("the mount needs to know where the base stands on the court: give --base-at X Y YAW_DEG")
    # It stands still now, and any old pose may be another camera's.
    still = settings.model_copy(update={"base": None}).with_keys("camera", serial=None, images=None)
    source, still = open_source(options.source, still)
    with closing(source):
        if not (calibration := source.calibration):
            raise InputError("calibrate needs a stereo camera: use zed, or set camera.calibration")
        image, up = _still_image(source), source.up()
        save = partial(_save, options, calibration, up)
        if options.method == "bounces":
            save(_from_bounces(options, source, calibration, still))
        elif options.method == "board":
            save(board.fit_board(calibration, image, tuple(options.board_at)))
        elif options.points:
            save(fit_points(calibration, read_points(options.points, calibration)))
        else:
            from ballsight.calibrate.clicking import collect_clicks

            def finish(points: list[Point]) -> str:
                return save(fit_points(calibration, points))

            collect_clicks(image, options.address, finish)


def _frames(source: Source) -> Iterator[Frame]:
    faults = 0
    for item in iter(source.read, None):
        if isinstance(item, Fault):
            if (faults := faults + 1) > MAX_FAULTS:
                raise InputError(f"the camera gives no usable frames ({item.status}): run ballsight doctor")
        else:
            yield item


def _still_image(source: Source) -> np.ndarray:
    """The median of some frames, which has less noise and nobody walking through."""
    images = [frame.image.copy() for frame in itertools.islice(_frames(source), STILL_FRAMES)]
    if not images:
        raise InputError("the source has no usable frame: give a whole recording")
    return np.sort(images, axis=0)[len(images) // 2].copy()


def _from_bounces(options: Namespace, source: Source, calibration: Calibration, settings: Settings) -> Fit:
    from ballsight.assembly import perceive
    from ballsight.calibrate.bounces import fit_bounces

    if not (camera := settings.camera).position:
        raise InputError("bounces give only height and tilt: first set camera.position and yaw_deg from a tape measure")
    eyes, _ = perceive(source, settings, options.device, None)
    if source.real_time:
        log.info("bounce a ball near and far, left and right, for %g s", options.duration)
    frames = itertools.islice(_frames(source), round(options.duration * source.fps))
    start = np.array([*camera.position, camera.yaw_deg, camera.pitch_deg, camera.roll_deg])
    return fit_bounces(frames, eyes, calibration, start, settings)


def _save(options: Namespace, calibration: Calibration, up: np.ndarray | None, fit: Fit) -> str:
    apart_deg = None if up is None or options.ignore_imu else tilt_between_deg(fit.pose, up)
    if apart_deg and apart_deg > IMU_TOLERANCE_DEG:
        raise InputError(
            f"the fit's tilt is {apart_deg:.1f} degrees from the IMU's: check it, or on a slope give --ignore-imu"
        )
    pose = mount_on(fit.pose, *options.base_at) if options.base_at and options.method != "bounces" else fit.pose
    position, angles = pose[:3].round(4).tolist(), pose[3:].round(3).tolist()
    keys = {"position": position, **dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), angles, strict=True))}
    identity = {"serial": calibration.serial, "images": "rectified" if calibration.rectified else "raw"}
    if options.method != "bounces":  # which keeps the place that it was given
        identity["relative_to"] = "base" if load_settings(options.config).base else "court"
    write_settings(options.config, {"camera": keys | identity})
    far_m = math.hypot(fit.position_sigma_m, RANGE_M * math.radians(fit.angle_sigma_deg))
    lines = [
        ", ".join(f"{name} = {value}" for name, value in keys.items()),
        f"Error: {100 * fit.position_sigma_m:.1f} cm and {fit.angle_sigma_deg:.2f} degrees, which is "
        f"{100 * far_m:.1f} cm at {RANGE_M:g} m (one standard deviation; the misfit is {fit.misfit_px:.2f} px).",
    ]
    if apart_deg is not None:
        lines.append(f"The IMU agrees on the tilt, to {apart_deg:.1f} degrees.")
    print(report := "\n".join([*lines, f"Wrote {options.config}."]))
    return report
