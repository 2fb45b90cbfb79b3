"""Turns a SOURCE argument into an open source."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np

from ballsight.app.options import is_recording
from ballsight.camera.images import ImageSource, images_in
from ballsight.camera.optics_files import load_calibration
from ballsight.camera.source import Source
from ballsight.camera.uvc import UvcSource
from ballsight.camera.zed import ZedSource
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.detect.model_file import half_precision_path, shipped_model
from ballsight.geometry.optics import Calibration

KINDS = "zed, zed:SERIAL, an SVO file, a camera such as /dev/video0, a video, a folder of images, or sim"


def is_sim(name: str) -> bool:
    return re.fullmatch(r"sim(:\d{1,18}(:[1-9]\d{0,2})?)?", name) is not None


def brings_poses(name: str) -> bool:
    return is_sim(name) or is_recording(name)


def files_read(name: str, settings: Settings) -> list[Path | None]:
    """Every file that a run on this source reads, and so must not write."""
    path, model = Path(name), settings.detector.model or shipped_model()
    images = images_in(path) if path.is_dir() else []
    others = [Path(one.source) for one in settings.other_cameras.values() if one.source]
    return [path, *images, *others, *settings.files(), model, half_precision_path(model)]


def open_source(name: str, settings: Settings, *, endless: bool = False) -> tuple[Source, Settings]:
    """The source, and the settings to use with it: `sim` brings its own camera."""
    if is_sim(name):
        from ballsight.sim.filming import OneEyeSim, SimSource
        from ballsight.sim.rally import drives
        from ballsight.sim.riding import FollowingSim, ScriptedSim

        kind = SimSource if not settings.base else FollowingSim if endless else ScriptedSim
        _, seed, shots, *_ = *name.split(":"), "", ""
        rally = drives(int(seed or 0), int(shots or 6))
        sim = (
            OneEyeSim(rally, settings.camera, settings.one_camera.focal_px, endless=endless)
            if settings.one_camera
            else kind(rally, settings.camera, endless=endless)
        )
        return sim, settings.model_copy(update={"camera": sim.camera})
    camera, path = settings.camera, Path(name)
    if match := re.fullmatch(r"zed(?::(\d{1,9}))?", name):
        return ZedSource(camera, serial=int(match[1]) if match[1] else None), settings

    source: Source
    if name.isdecimal() and not path.exists():
        path = Path(f"/dev/video{name}")
    if not name or not path.exists():
        raise InputError(f"the source {str(path) if name else name!r} does not exist: give {KINDS}")
    if path.suffix.lower() in (".svo", ".svo2"):
        return ZedSource(camera, recording=path), settings
    if is_recording(name):
        from ballsight.record.footage import RecordedSource
        from ballsight.record.reader import Recording

        return RecordedSource(Recording(path)), settings
    if path.is_char_device():
        source = UvcSource(str(path), camera)
    elif path.is_dir():
        source = ImageSource(path, camera.fps)
    else:
        from ballsight.camera.video import VideoSource  # FFmpeg is slow to load, and a camera needs none of it

        source = VideoSource(path, camera.fps)
    if camera.calibration:
        try:
            source.calibration = load_calibration(camera.calibration, source.width_px, source.height_px)
        except InputError:
            source.close()
            raise
    return source, settings


def grab_still(name: str, settings: Settings, first: int = 0) -> tuple[np.ndarray, Calibration | None]:
    """One frame of a source, counted from 0, and its calibration."""
    source, _ = open_source(name, settings)
    with closing(source):
        return source.still(first), source.calibration
