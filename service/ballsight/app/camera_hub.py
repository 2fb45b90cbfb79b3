"""The running service's other cameras: a socket for each, and a process for each that is on this computer."""

import logging
import multiprocessing
import os
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial

from ballsight.app.camera_service import run_camera
from ballsight.app.options import Options
from ballsight.app.supervisor import die_with_parent, supervise
from ballsight.common.process import set_up_process
from ballsight.config.settings import NetworkSettings, Settings
from ballsight.detect.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight.publish.camera_inbox import CameraInbox
from ballsight.publish.sockets import PRIVATE_ENDPOINT

log = logging.getLogger(__name__)

GREETING_S = 15.0  # a recording waits this long for each camera, since it will not come by again
NICENESS = 5  # the main camera's message comes first
RETRY_S, LOOK_S = 2.0, 0.1


def _local_camera(name: str, source: str, settings: Settings, options: Options, endpoint: str) -> None:
    set_up_process()
    die_with_parent()
    os.nice(NICENESS)
    os.environ.pop("NOTIFY_SOCKET", None)  # only the service speaks to systemd
    with suppress(KeyboardInterrupt):
        raise SystemExit(supervise(partial(run_camera, name, source, settings, options, endpoint, None)))


class CameraHub:
    def __init__(self, settings: Settings, options: Options, sources: dict[str, str]) -> None:
        """`sources` are those of the cameras that it is to start. It listens for the remote ones."""
        self._inboxes, self._stopping = list[CameraInbox](), threading.Event()
        with ExitStack() as stack:
            for name, camera in settings.other_cameras.items():
                if camera.source and camera.is_remote:
                    self._inboxes.append(
                        stack.enter_context(closing(CameraInbox(name, camera.source, settings.network)))
                    )
                elif name in sources:
                    inbox = stack.enter_context(closing(CameraInbox(name, PRIVATE_ENDPOINT, NetworkSettings())))
                    self._inboxes.append(inbox)
                    arguments = name, sources[name], settings, options, inbox.endpoint
                    (keeper := threading.Thread(target=self._keep_running, args=arguments, daemon=True)).start()
                    stack.callback(keeper.join)
                    stack.callback(self._stopping.set)
            self._stack = stack.pop_all()

    def _keep_running(self, name: str, *arguments: object) -> None:
        while not self._stopping.is_set():
            (
                child := multiprocessing.get_context("spawn").Process(target=_local_camera, args=(name, *arguments))
            ).start()
            while child.is_alive() and not self._stopping.is_set():
                child.join(LOOK_S)
            child.terminate()
            child.join()
            if child.exitcode == 0 or self._stopping.wait(RETRY_S):
                return
            log.warning("starting the camera %s again", name)

    def wait_for_cameras(self) -> None:
        for inbox in self._inboxes:
            inbox.greeted.wait(GREETING_S)

    def announce_shift(self, shift_ns: int) -> int:
        for inbox in self._inboxes:
            inbox.shift_ns = shift_ns
        return shift_ns

    def exchange(self, pipeline: Pipeline[Perception]) -> None:
        """The cameras' sightings go to the pipeline, and its balls to them."""
        pipeline.hear([report for inbox in self._inboxes for report in inbox.take()])
        cues = pipeline.cues()
        for inbox in self._inboxes:
            inbox.cue(cues)

    def close(self) -> None:
        self._stack.close()
