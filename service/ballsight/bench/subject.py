"""The service under test: the real frame loop, in a process of its own, with a clock on each stage."""

import itertools
import resource
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from ballsight.camera.source import Source
from ballsight.camera.sources import open_source
from ballsight.cli import set_up_process
from ballsight.errors import InputError
from ballsight.frame import Frame
from ballsight.publish.publisher import PRIVATE_ENDPOINT, Publisher
from ballsight.settings import load_settings

LOOP_S = 4.0
LOOP_BYTES = 1_200_000_000


class Looped(Source):
    """The first seconds of a recording, decoded beforehand and played over and over."""

    def __init__(self, source: Source) -> None:
        self.origin, self.fps, self.calibration = source.origin, source.fps, source.calibration
        self._set_size(source.width_px, source.height_px)
        most = min(round(LOOP_S * self.fps), LOOP_BYTES // (3 * self.width_px * self.height_px))
        with closing(source):
            self.frames = list(itertools.islice((x for x in iter(source.read, None) if isinstance(x, Frame)), most))
        if not self.frames:
            raise InputError("the source has no usable frame: give a whole recording")
        self._playing: Iterator[tuple[int, Frame]] = enumerate(itertools.cycle(self.frames))

    def read(self) -> Frame:
        index, frame = next(self._playing)
        return replace(frame, index=index, t_capture_ns=round(index * 1e9 / self.fps))


def run(options: Namespace, pipe: Connection) -> None:
    """Sends its endpoint, then its results; or an `InputError` in place of either."""
    set_up_process()
    try:
        with closing(Publisher(PRIVATE_ENDPOINT)) as publisher:
            pipe.send(publisher.endpoint)
            pipe.send(_measure(options, publisher))
    except InputError as error:
        pipe.send(error)
    except KeyboardInterrupt:
        pass


def _measure(options: Namespace, publisher: Publisher) -> dict[str, Any]:
    source, settings = open_source(options.source, load_settings(options.config))
    frames_bytes = 0
    if source.origin != "live":
        source = Looped(source)
        frames_bytes = sum(frame.image.nbytes for frame in source.frames)
    t_loading_s = time.monotonic()
    from ballsight.assembly import assemble
    from ballsight.service import serve

    pipeline = assemble(source, settings, options.device, options.search, real_time=True)
    marks: dict[str, int] = {}
    pipeline.mark = lambda stage: marks.__setitem__(stage, time.monotonic_ns())
    t_ready_s, rows = time.monotonic(), []
    for state in serve(source, pipeline, publisher):
        if state.t_arrival_ns is not None:
            instants_ns = [state.t_arrival_ns, *marks.values()]
            stages_ns = {stage: instants_ns[n + 1] - instants_ns[n] for n, stage in enumerate(marks)}
            rows.append({"seq": state.seq, "status": state.status, "stages_ns": stages_ns})
        marks.clear()
        if time.monotonic() > t_ready_s + options.duration:
            break
    assert state.health
    return {
        "rows": rows,
        "source": {
            "name": options.source,
            "width_px": source.width_px,
            "height_px": source.height_px,
            "fps": source.fps,
        },
        "live": source.origin == "live",
        "capture_delay_ms": source.capture_delay_ns / 1e6,
        "capture_delay": "assumed" if settings.camera.capture_delay_ms is None else "from the settings",
        "device": state.health.device,
        "search": pipeline.detector.search_name,
        "frames_dropped": state.health.frames_dropped,
        "load_s": t_ready_s - t_loading_s,
        "memory_mb": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - frames_bytes) / 1e6,
    }
