"""The service under test: the real frame loop, in a process of its own, with a clock on each stage."""

import itertools
import logging
import resource
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from ballsight.app.opening import brings_poses, open_source
from ballsight.app.options import Options
from ballsight.camera.pose_file import PoseFile, with_poses
from ballsight.camera.source import Source
from ballsight.common.addresses import without_secrets
from ballsight.common.errors import InputError
from ballsight.common.pool import FramePool
from ballsight.common.process import set_up_process
from ballsight.config.checks import check_poses
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT

log = logging.getLogger(__name__)

LOOP_S = 4.0
LOOP_BYTES = 1_200_000_000
MAX_FRAMES = 2_000_000
UNPACED_FPS = 2000  # only sizes the table of times
STAGES = ("wait", "hints", "detect", "track", "predict", "publish", "settle")
ROW = np.dtype([("seq", "i8"), ("status", "S16"), ("t_arrival_ns", "i8"), ("ends_ns", "i8", len(STAGES))])


class Looped(Source):
    """The first seconds of a recording, decoded beforehand into memory like a camera's, and played over and over."""

    def __init__(self, source: Source, poses: PoseFile | None = None) -> None:
        self.origin, self.fps, self.calibration = source.origin, source.fps, source.calibration
        self._set_size(source.width_px, source.height_px)
        most = min(round(LOOP_S * self.fps), LOOP_BYTES // (3 * self.width_px * self.height_px))
        self.pool, frames = FramePool(self.height_px, self.width_px, most), []
        with closing(source):
            for frame in itertools.islice(with_poses(source.frames(), poses) if poses else source.frames(), most):
                np.copyto(image := self.pool.take(), frame.image)
                frames.append(replace(frame, image=image))
        if not frames:
            raise InputError("the source has no usable frame: give a whole recording")
        self._playing: Iterator[tuple[int, Frame]] = enumerate(itertools.cycle(frames))

    def read(self) -> Frame:
        index, frame = next(self._playing)
        return replace(frame.restamped(round(index * 1e9 / self.fps)), index=index)


def run(options: Namespace, pipe: Connection) -> None:
    """Sends its endpoint, then its results; or an `InputError` in place of either."""
    set_up_process()
    try:
        settings = Options.of(options).settings_for(options.source)
        check_poses(settings, options.poses)
        if settings.base and not (options.poses or brings_poses(options.source)):
            log.warning("without --poses, the base is taken to stand still")
            settings = settings.model_copy(update={"base": None}).with_keys("camera", relative_to=None)
        with closing(Publisher(PRIVATE_ENDPOINT)) as publisher, ExitStack() as stack:
            pipe.send(publisher.endpoint)
            pipe.send(_measure(options, settings, publisher, stack))
    except InputError as error:
        pipe.send(error)
    except KeyboardInterrupt:
        pass


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def _measure(options: Namespace, settings: Settings, publisher: Publisher, stack: ExitStack) -> dict[str, Any]:
    t_loading_s = time.monotonic()
    from ballsight.app.assembly import assemble
    from ballsight.app.live import serve
    from ballsight.app.searches import plan_search
    from ballsight.app.service import start_cameras
    from ballsight.detect.runtime import PROVIDERS

    plan, t_opening_s = plan_search(settings, options.device, options.search), time.monotonic()
    source, settings = open_source(options.source, settings)
    rows = np.empty(
        int(min(MAX_FRAMES, options.duration * (UNPACED_FPS if options.unpaced else 2 * source.fps) + 9)), ROW
    )
    rows["seq"], own_bytes, count = -1, rows.nbytes, 0  # filled now, so that the benchmark itself does not grow
    if source.origin != "live":
        source = Looped(source, options.poses and PoseFile(options.poses))
        own_bytes += source.pool.memory.nbytes if source.pool else 0
    t_loading_s += time.monotonic() - t_opening_s  # decoding the frames is no part of a start
    ends_ns = dict.fromkeys(STAGES, 0)

    def mark(stage: str) -> None:
        ends_ns[stage] = time.monotonic_ns()

    pipeline = assemble(source, settings, options.device, options.search, real_time=True, plan=plan, on_stage=mark)
    hub = (
        stack.enter_context(closing(start_cameras(options.source, settings, Options.of(options))))
        if settings.other_cameras
        else None
    )
    if hub:
        hub.wait_for_cameras()
    t_ready_s, resident_mb = time.monotonic(), list[float]()
    for state in serve(source, pipeline, publisher, hub=hub, paced=not options.unpaced, on_stage=mark):
        if state.t_arrival_ns is not None:
            rows[count], count = (state.seq, state.status, state.t_arrival_ns, list(ends_ns.values())), count + 1
        if options.unpaced and state.status == "checking":  # such frames take no time, and would starve the survey
            time.sleep(1 / source.fps)
        done = max((time.monotonic() - t_ready_s) / options.duration, count / len(rows))
        if done >= (len(resident_mb) + 1) / 10:
            resident_mb.append(round((_resident_bytes() - own_bytes) / 1e6, 1))
        if done >= 1:
            break
    assert state.health
    return {
        "rows": rows[:count],
        "frames_served": count,
        "source": {
            "name": without_secrets(options.source),
            "width_px": source.width_px,
            "height_px": source.height_px,
            "fps": source.fps,
        },
        "live": source.origin == "live",
        "capture_delay_ms": source.delay.ns / 1e6,
        "capture_delay": source.delay.basis,
        "device": state.health.device,
        "provider": PROVIDERS[state.health.device],
        "search": plan.name,
        "frames_dropped": state.health.frames_dropped,
        "frames_hurried": pipeline.frames_hurried,
        "load_s": t_ready_s - t_loading_s,
        "memory_mb": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - own_bytes) / 1e6,
        "resident_mb": resident_mb,
    }
