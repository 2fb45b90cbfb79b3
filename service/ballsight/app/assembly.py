"""Checks the settings against a source, and builds a warm pipeline for it."""

import uuid
from collections.abc import Callable
from functools import partial

from ballsight.app.parts import PartChooser, choose_perception
from ballsight.app.searches import SearchPlan, plan_search
from ballsight.app.warm_up import warm_up
from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.config.checks import check_settings, check_stereo_pose, warn_of_omissions
from ballsight.config.settings import Settings
from ballsight.detect.knock import KnockWatch
from ballsight.detect.perception import ImagePerception
from ballsight.pipeline import Pipeline, Run
from ballsight_proto import clock_id


def assemble(
    source: Source,
    settings: Settings,
    device: str,
    search: str | None,
    *,
    real_time: bool,
    plan: SearchPlan | None = None,
    knock: KnockWatch | None = None,
    on_stage: Callable[[str], None] = lambda stage: None,
) -> Pipeline[ImagePerception]:
    """Make the `plan` before opening a ZED, whose threads would disturb the capture of a CUDA graph."""
    if source.real_time and not real_time:
        raise InputError("this command needs a recording, and the source is a live camera: use ballsight run")
    calibration, size_px = source.calibration, (source.width_px, source.height_px)
    check_settings(settings, stereo=calibration is not None)
    if calibration or settings.one_camera:
        source.require_rate()
    if calibration:  # the wrong camera is refused before anything slow
        check_stereo_pose(settings.camera, calibration.serial, calibration.images)
    plan = plan or plan_search(settings, device, search)
    if real_time:
        run = Run(uuid.uuid4().hex, source.origin, clock_id(), plan.device)
    else:  # the same file always gives the same lines
        run = Run("track", source.origin, "file", plan.device)
    perceive = partial(choose_perception, settings, plan, size_px, real_time=real_time, knock=knock)
    chooser = PartChooser(settings, size_px, perceive, live=source.origin == "live")
    pipeline = Pipeline(run, chooser, calibration, settings.intercept, on_stage)
    warn_of_omissions(settings, stereo=calibration is not None)
    if real_time:
        warm_up(settings, stereo=bool(calibration or settings.one_camera))
    return pipeline
