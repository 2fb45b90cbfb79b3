"""Builds a warm pipeline for a source."""

import logging
import uuid
from functools import partial
from pathlib import Path

import cv2

from ballsight.camera.source import Source
from ballsight.cuda_driver import pin
from ballsight.detect.detector import Detector
from ballsight.detect.model import shipped_model
from ballsight.detect.runtime import choose_device
from ballsight.detect.search import Search
from ballsight.detect.window_search import WindowSearch
from ballsight.errors import InputError
from ballsight.perception import Eyes, Perception
from ballsight.pipeline import Pipeline, Run
from ballsight.rig import Rig
from ballsight.settings import DetectorSettings, Settings
from ballsight.warm_up import warm_up
from ballsight_proto import clock_id

log = logging.getLogger(__name__)

VALID_FRAMES = 3


def _yolobr(model: Path, device: str, search: str, width_px: int, height_px: int) -> Search:
    if search == "full":
        from ballsight.detect.full_search import FullSearch  # it needs onnx, which is slow to load

        return FullSearch(model, device, width_px, height_px)
    if device == "tensorrt":
        raise InputError("a TensorRT engine has one shape, and windows vary in number: use --search full")
    return WindowSearch(model, device)


def _make_search(settings: DetectorSettings, device: str, search: str, width_px: int, height_px: int) -> Search:
    other_device = "cpu" if device == "cpu" else "cuda"  # only the default's graph is built for TensorRT
    if settings.name == "yolobr":
        found = _yolobr(settings.model or shipped_model(), device, search, width_px, height_px)
    else:
        from ballsight.methods.detectors import make_search

        found = make_search(settings, other_device)
    if not (settings.verify or settings.name == "two-stage"):
        return found
    from ballsight.methods.verifier import Verified

    return Verified(found, settings.verifier or shipped_model("verifier"), other_device)


def perceive(source: Source, settings: Settings, device: str, search: str | None) -> tuple[Perception, str]:
    """Also the device that was chosen."""
    chosen, asked = settings.detector, device
    device, reason = choose_device(device, (chosen.name == "yolobr" and chosen.model) or shipped_model())
    cv2.setNumThreads(1)  # its images here are tiny, and its idle threads spin
    if search and chosen.name != "yolobr":
        raise InputError(f"--search is the default detector's, and {chosen.name} has one way only: leave it out")
    search = (search or ("windows" if device == "cpu" else "full")) if chosen.name == "yolobr" else chosen.name
    detector = Detector(partial(_make_search, chosen, device, search), search, 2 if source.calibration else 1)
    detector.prepare(source.width_px, source.height_px)
    if device != "cpu" and source.pool:
        pin(source.pool.memory)
    if asked == "auto":
        log.info("device auto chose %s: %s", device, reason)
    return Perception(detector, settings), device


def _refuse_mixtures(settings: Settings, *, stereo: bool) -> None:
    one_camera, detector = settings.one_camera, settings.detector
    for clash, problem in (
        (settings.base and not stereo, "[base] needs a stereo camera: set camera.calibration, or remove [base]"),
        (settings.base and settings.wall, "a wall's corners are pixels of a fixed camera: remove [base]"),
        (one_camera and stereo, "[one_camera] is for a source with no stereo calibration: remove it"),
        (
            one_camera and not settings.camera.position,
            "[one_camera] needs the pose: set camera.position and its angles",
        ),
        (one_camera and settings.predictor.name != "flight", "[one_camera] works only with the flight predictor"),
        (detector.name == "colour" and detector.model, "the colour detector has no model: remove it"),
        (
            detector.verifier and not (detector.verify or detector.name == "two-stage"),
            "detector.verifier needs verify = true",
        ),
    ):
        if clash:
            raise InputError(problem)


def assemble(
    source: Source, settings: Settings, device: str, search: str | None, *, real_time: bool
) -> Pipeline[Perception]:
    if source.real_time and not real_time:
        raise InputError("this command needs a recording, and the source is a live camera: use ballsight run")
    settings.check_pose_frame()
    _refuse_mixtures(settings, stereo=source.calibration is not None)
    if source.calibration:
        Rig.from_settings(source.calibration, settings.camera)  # a missing pose is refused before anything slow
    eyes, device = perceive(source, settings, device, search)
    unset = [name for name in ("yaw_deg", "pitch_deg", "roll_deg") if name not in settings.camera.model_fields_set]
    if unset and (source.calibration or settings.one_camera):
        log.warning("taking 0 for camera.%s", ", ".join(unset))
    if settings.camera.position and not source.calibration and not settings.one_camera:
        log.warning("camera.position is set but camera.calibration is not, so this is one camera: no 3D, no landing")
    valid_for_ns = source.delay.ns + round(VALID_FRAMES * 1e9 / source.fps)
    if real_time:
        warm_up(settings, stereo=source.calibration is not None)
        run = Run(uuid.uuid4().hex, source.origin, clock_id(), device, valid_for_ns, source.delay)
    else:  # the same file always gives the same lines
        run = Run("track", source.origin, "file", device, valid_for_ns, source.delay)
    pipeline = Pipeline(settings, run, eyes, source.calibration)
    add_revisers(pipeline, (source.width_px, source.height_px))
    return pipeline


def add_revisers(pipeline: Pipeline[Eyes], size_px: tuple[int, int]) -> None:
    settings = pipeline.settings
    if settings.one_camera:
        from ballsight.methods.one_camera import OneCamera3d

        pipeline.revisers.append(OneCamera3d(settings, size_px, pipeline.run.delay.sigma_ns / 1e9))
    if settings.wall:
        from ballsight.wall.watch import WallWatch

        pipeline.revisers.append(WallWatch(settings, size_px))
    if settings.predictor.name != "flight":
        from ballsight.methods.predictors import OtherPredictor

        pipeline.revisers.append(OtherPredictor(settings, None if pipeline.rig else size_px))
