"""The service, as the supervisor's child runs it: the camera, the frame loop, and all that watches it."""

import logging
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from ballsight.app.assembly import assemble
from ballsight.app.camera_hub import CameraHub
from ballsight.app.live import Watcher, serve
from ballsight.app.opening import open_source
from ballsight.app.options import Options, is_recording
from ballsight.app.other_camera import naming, source_of
from ballsight.app.searches import plan_search
from ballsight.app.supervisor import START_S, Heartbeat
from ballsight.audit.wording import warning_sentences
from ballsight.camera.feeds import FAULT_PERIOD_S
from ballsight.camera.source import Source
from ballsight.common.errors import WELL, InputError
from ballsight.config.checks import check_settings
from ballsight.config.settings import Settings
from ballsight.detect.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight.publish.orders import take_orders
from ballsight.publish.preview import Preview
from ballsight.publish.publisher import Publisher
from ballsight_proto import BallState

log = logging.getLogger(__name__)

CURED_BY_A_RESTART = ("bad_frames", "inference_error", "internal_error")
RELAPSE_S = 0.5  # a fault that comes back sooner has not ended
REOPEN_S = 1.0
FINISH_RECORDING_S = 60.0


class Outputs(NamedTuple):
    """What the service gives beside its messages."""

    record: Path | None = None
    record_frames: str | None = None
    metrics: tuple[str, int] | None = None


def run_service(
    name: str, settings: Settings, options: Options, outputs: Outputs, publisher: Publisher, heartbeat: Heartbeat
) -> None:
    if outputs.record:
        from ballsight.record.recorder import choose_path

        outputs = outputs._replace(record=choose_path(outputs.record, heartbeat.restarts))
    plan = plan_search(settings, options.device, options.search)
    source, settings = _wait_for_camera(name, settings, publisher, heartbeat)
    with ExitStack() as stack:
        hub = stack.enter_context(closing(start_cameras(name, settings, options))) if settings.other_cameras else None
        pipeline = assemble(
            source, settings, options.device, options.search, real_time=True, plan=plan, knock=heartbeat.saved()
        )
        if hub and not source.real_time:
            hub.wait_for_cameras()
        watchers = start_watchers(stack, outputs, source, settings, pipeline, publisher, heartbeat.restarts)
        log.info(
            "publishing %dx%d at %.4g fps on %s", source.width_px, source.height_px, source.fps, publisher.endpoint
        )
        heartbeat.beat(settings.service.restart_after_s, live=source.origin == "live")
        faults = _FaultLog()
        for state in stack.enter_context(closing(serve(source, pipeline, publisher, watchers, hub=hub))):
            heartbeat.keep(pipeline.perception.lookout.knock)
            faults.note(state)
            if faults.current not in CURED_BY_A_RESTART:
                heartbeat.expect_within(settings.service.restart_after_s - (time.monotonic() - source.t_read_s))
        heartbeat.expect_within(FINISH_RECORDING_S)


def start_cameras(main_source: str, settings: Settings, options: Options) -> CameraHub:
    sources = {}
    for name, camera in settings.other_cameras.items():
        if not (camera.is_remote or is_recording(main_source)):
            with naming(name):
                check_settings(settings.for_camera(name), stereo=not camera.focal_px)
                sources[name] = source_of(name, settings, main_source)
    return CameraHub(settings, options, sources)


def _wait_for_camera(
    name: str, settings: Settings, publisher: Publisher, heartbeat: Heartbeat
) -> tuple[Source, Settings]:
    """At the first start a missing camera is the user's mistake. After a restart it is a fault that may pass."""
    while True:
        try:
            with heartbeat.opening(settings.service.restart_after_s):
                return open_source(name, settings, endless=True)
        except InputError:
            if not heartbeat.restarts:
                raise
        heartbeat.expect_within(START_S)
        for _ in range(round(REOPEN_S / FAULT_PERIOD_S)):
            publisher.send_fault("no_camera", "live")
            time.sleep(FAULT_PERIOD_S)


def start_watchers(
    stack: ExitStack,
    outputs: Outputs,
    source: Source,
    settings: Settings,
    pipeline: Pipeline[Perception],
    publisher: Publisher,
    restarts: int,
) -> list[Watcher]:
    watchers: list[Watcher] = [preview := Preview(pipeline)]
    publisher.side.offer("view", preview.answer)
    take_orders(publisher.side, pipeline)
    if outputs.metrics:
        from ballsight.publish.metrics import Metrics

        watchers.append(stack.enter_context(closing(Metrics(*outputs.metrics, restarts))))
    if path := outputs.record:
        from ballsight.record.recorder import Recorder

        if outputs.record_frames == "svo":
            source.record_svo(path.with_suffix(".svo2"))
        video = outputs.record_frames in (None, "video")
        watchers.append(
            recorder := stack.enter_context(closing(Recorder(path, source, settings, pipeline, video=video)))
        )
        publisher.side.offer("note", recorder.note)
        log.info("recording to %s", path)
    return watchers


class _FaultLog:
    """Logs the start and the end of each fault, and the start of each warning."""

    def __init__(self) -> None:
        self.current: str | None = None
        self._t_last_s, self._warnings = 0.0, tuple[str, ...]()
        self._cameras: dict[str, str] = {}

    def note(self, state: BallState) -> None:
        if (health := state.health) and health.warnings != self._warnings:
            for name, sentence in warning_sentences(health).items():
                if name not in self._warnings:
                    log.warning("%s", sentence)
            self._warnings = health.warnings
        for name, camera in health.cameras.items() if health else ():
            if camera.status != self._cameras.get(name, "unheard") and camera.status != "checking":
                log.info("the camera %s is %s%s", name, camera.status, f": {camera.advice}" if camera.advice else "")
                self._cameras[name] = camera.status
        if state.status not in (*WELL, "checking"):
            if state.status != self.current:
                log.warning(
                    "fault: %s",
                    state.status + (f": {advice}" if (advice := state.health and state.health.advice) else ""),
                )
            self.current, self._t_last_s = state.status, time.monotonic()
        elif self.current and time.monotonic() > self._t_last_s + RELAPSE_S:
            log.info("recovered from %s", self.current)
            self.current = None
