"""The frame loop's side of recording. It hands everything to another process, and never waits for it."""

import logging
import mmap
import os
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from ballsight.camera.source import Fault, Source
from ballsight.common.errors import InputError
from ballsight.common.process import memory_file
from ballsight.config.settings import Settings
from ballsight.detect.perception import Observation, Perception
from ballsight.geometry.frame import Detection, Frame
from ballsight.geometry.optics import Calibration, StoredCalibration
from ballsight.pipeline import Pipeline
from ballsight.record.layout import NEARBY_MOTION_KEY, Note, Opening, StoredRun
from ballsight_proto import BallState

log = logging.getLogger(__name__)

SLOTS = 6  # frames waiting for the encoder; more are left out of the video
BACKLOG = 2000  # messages waiting for the disk; more stop the recording
MAX_NOTES = 100  # for one frame
FINISH_S = 10.0
_NOT_RECORDED: Any = {"network": True, "other_cameras": {"__all__": {"source"}}}  # an address may hold a password


def choose_path(asked: Path, restarts: int) -> Path:
    """A recording never replaces a file."""
    if asked.is_dir():
        return asked / time.strftime(f"ballsight-%Y%m%d-%H%M%S-{os.getpid()}.mcap")
    if asked.suffix.lower() != ".mcap":
        raise InputError(f"cannot record to {asked}: end its name in .mcap, or give a folder that exists")
    path = asked.with_stem(f"{asked.stem}-restart-{os.getpid()}") if restarts else asked
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and a recording replaces nothing: choose another name")
    return path


class Recorder:
    def __init__(
        self, path: Path, source: Source, settings: Settings, pipeline: Pipeline[Perception], *, video: bool
    ) -> None:
        self._path, self._source, self._pipeline, self._stopped = path, source, pipeline, False
        self._calibration: Calibration | None = None
        self._timing, self._notes = (source.fps, source.delay), deque[Note](maxlen=MAX_NOTES)
        shape, slots = (source.height_px, source.width_px, 3), SLOTS * video
        try:
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except OSError as error:
            raise InputError(
                f"cannot write {path} ({error.strerror}): choose a folder that you can write to"
            ) from error
        os.ftruncate(memory := memory_file("frames"), size := mmap.PAGESIZE + slots * int(np.prod(shape)))
        shared = np.frombuffer(mmap.mmap(memory, size, mmap.MAP_SHARED | mmap.MAP_POPULATE), np.uint8)
        self._busy, self._slots = shared[:slots], shared[mmap.PAGESIZE :].reshape(slots, *shape)
        # In a session of its own, so that it outlives whatever stops the service, and finishes the file.
        command = [sys.executable, "-m", "ballsight.record.writer", str(file), str(memory)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": (file, memory)}
        self._writer = subprocess.Popen(command, start_new_session=True, **pipes)
        os.close(file)
        os.close(memory)
        opening = Opening(
            settings=settings.model_dump(mode="json", exclude_unset=True, exclude=_NOT_RECORDED),
            run=StoredRun(**asdict(pipeline.run), valid_for_ns=source.state.valid_for_ns, delay=source.delay),
            width_px=source.width_px,
            height_px=source.height_px,
            fps=source.fps,
            wall_zero_ns=time.time_ns() - time.monotonic_ns(),
        )
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._queue.put(msgpack.packb(opening.model_dump()))
        self._thread = threading.Thread(target=self._forward, name="recorder", daemon=True)
        assert self._writer.stdout
        self._writer.stdout.read(1)  # it has loaded, so the first frames are not lost
        self._thread.start()

    def note(self, question: dict[str, Any]) -> dict[str, Any]:
        """A controller's, from the side socket's thread. It goes with the next state."""
        self._notes.append(Note(text=question["text"]))
        return {}

    def __call__(self, item: Frame | Fault, state: BallState) -> None:
        if self._stopped:
            return
        if self._queue.qsize() > BACKLOG:
            self._queue.put(b"")
            self._stop("the disk is too slow")
            return
        entry: dict[str, Any] = {"state": state.model_dump(), "poses": [pose.model_dump() for pose in item.poses]}
        entry["reports"] = [report.model_dump() for report in self._pipeline.heard]
        entry["notes"] = [self._notes.popleft().model_dump() for _ in range(len(self._notes))]
        if isinstance(item, Frame):
            entry["observation"] = _plain(self._pipeline.perception.observation)
            if (timing := (self._source.fps, self._source.delay)) != self._timing:
                entry["observation"]["timing"] = dict(zip(("fps", "delay"), timing, strict=True))
            if item.calibration and item.calibration is not self._calibration:
                self._calibration = item.calibration
                entry["calibration"] = StoredCalibration.of(item.calibration).model_dump()
            if item.image.shape == self._slots.shape[1:] and not self._busy.all():
                entry["slot"] = slot = int(self._busy.argmin())
                self._slots[slot], self._busy[slot] = item.image, 1
        self._queue.put(msgpack.packb(entry))

    def _forward(self) -> None:
        assert self._writer.stdin and self._writer.stdout
        try:
            with self._writer.stdin as pipe:
                while payload := self._queue.get():
                    pipe.write(payload)
                    pipe.flush()
        except BrokenPipeError:
            self._stop(self._writer.stdout.read().decode() or "its writer died")

    def _stop(self, reason: str) -> None:
        self._stopped = True
        self._source.warn("recording_stopped", f"stopped recording to {self._path}: {reason}")

    def close(self) -> None:
        self._queue.put(b"")
        self._thread.join(FINISH_S)
        with suppress(subprocess.TimeoutExpired):
            self._writer.wait(FINISH_S)


def _stored(one: Detection) -> dict[str, Any]:
    return one._asdict() | {NEARBY_MOTION_KEY: 0.0}


def _plain(observation: Observation) -> dict[str, Any]:
    keys, outlook = dict(vars(observation)), observation.outlook
    del keys["outlook"]
    return keys | {
        "camera_moved": outlook.camera_moved,
        "checking": outlook.checking,
        "shake": outlook.shake,
        "shake_sigma_px": outlook.shake_sigma_px,
        "aim": outlook.aim,
        "survey": outlook.survey and outlook.survey.model_dump(),
        "detections": [_stored(one) for one in observation.detections],
        "recovered": [{"sought_px": hint[1:3], "found": _stored(one)} for hint, one in observation.recovered],
        "late": [_stored(one) for one in observation.late],
    }
