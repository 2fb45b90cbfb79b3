"""Turns a SOURCE argument into an open source."""

import itertools
import os
import re
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from ballsight.app.options import is_recording
from ballsight.camera.eye_pair import PairSource
from ballsight.camera.images import ImageSource, images_in
from ballsight.camera.optics_files import load_calibration
from ballsight.camera.source import Source
from ballsight.camera.uvc import UvcSource
from ballsight.camera.zed import ZedSource
from ballsight.common.addresses import is_address
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings, Settings
from ballsight.detect.model_file import half_precision_path, shipped_model
from ballsight.geometry.optics import Calibration

FADE_FRAMES, BLACK_LEVEL, BRIGHTER_RATIO = 300, 20, 1.02
KINDS = (
    "zed, zed:SERIAL, an SVO file, a camera such as /dev/video0, "
    "a stream such as rtsp://HOST/PATH, a video, a folder of images, two of those as LEFT,RIGHT, or sim"
)


def is_sim(name: str) -> bool:
    return re.fullmatch(r"sim(:\d{1,18}(:[1-9]\d{0,2})?)?", name) is not None


def brings_poses(name: str) -> bool:
    return is_sim(name) or is_recording(name)


def files_read(name: str, settings: Settings) -> list[Path | None]:
    """Every file that a run on this source reads, and so must not write."""
    model, names = (
        settings.detector.model or shipped_model(),
        [name, *(one.source for one in settings.other_cameras.values())],
    )
    paths = [path for one in names if one and not is_address(one) for path in _eye_paths(one) or [Path(one)]]
    images = [image for path in paths if path.is_dir() for image in images_in(path)]
    return [*paths, *images, *settings.files(), model, half_precision_path(model)]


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

    if name.isdecimal() and not path.exists():
        path = Path(f"/dev/video{name}")
    if path.suffix.lower() in (".svo", ".svo2") and path.exists():
        return ZedSource(camera, recording=path), settings
    if is_recording(name) and path.exists():
        from ballsight.record.footage import RecordedSource
        from ballsight.record.reader import Recording

        return RecordedSource(Recording(path)), settings
    with ExitStack() as on_failure:
        source: Source
        paths = _eye_paths(name) or [path]
        if is_address(name):
            from ballsight.camera.stream import StreamSource

            source = on_failure.enter_context(closing(StreamSource(name, camera)))
        else:
            eyes = [on_failure.enter_context(closing(_open_path(one, name, camera))) for one in paths]
            source = PairSource(*eyes) if len(eyes) > 1 else eyes[0]
        if camera.calibration:
            rectified = camera.images == "rectified" and not isinstance(source, UvcSource)
            source.calibration = load_calibration(
                camera.calibration, source.width_px, source.height_px, rectified=rectified
            )
        elif len(paths) > 1:
            raise InputError("two eyes need a stereo calibration: set camera.calibration, or give one video")
        on_failure.pop_all()
    return source, settings


def _eye_paths(name: str) -> list[Path]:
    """Of a source that is written LEFT,RIGHT."""
    two = name.count(",") == 1 and not (is_address(name) or os.path.lexists(name))
    return [Path(eye) for eye in name.split(",")] if two else []


def _open_path(path: Path, name: str, camera: CameraSettings) -> Source:
    if not (name.strip(",") and path.exists()):
        raise InputError(f"the source {str(path) if name else name!r} does not exist: give {KINDS}")
    if path.is_char_device():
        if _eye_paths(name):
            raise InputError("two live cameras are not exposed together: give the second as one of other_cameras")
        return UvcSource(str(path), camera)
    if path.is_dir():
        return ImageSource(path, camera.fps)
    from ballsight.camera.video import VideoSource  # FFmpeg is slow to load, and a camera needs none of it

    return VideoSource(path, camera.fps)


def grab_still(name: str, settings: Settings, index: int | None = None) -> tuple[np.ndarray, Calibration | None]:
    """A source's frame of this number, or else the first once it has faded in; and its calibration."""
    source, _ = open_source(name, settings)
    with closing(source):
        if index is not None:
            return source.still(index), source.calibration
        best, level = None, -1.0
        for frame in itertools.islice(source.frames(), FADE_FRAMES):
            if (now := frame.image[::8, ::8].mean()) > BRIGHTER_RATIO * level:
                best, level = frame.image.copy(), now
            elif level > BLACK_LEVEL:
                break
        return source.still() if best is None else best, source.calibration
