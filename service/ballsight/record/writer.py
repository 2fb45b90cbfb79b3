"""The recording process: entries on standard input and frames in shared memory go into the MCAP file."""

import base64
import json
import mmap
import os
import sys
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from typing import Any

import av
import cv2
import msgpack
import numpy as np
from mcap.writer import Writer

from ballsight.geometry.optics import StoredCalibration
from ballsight.geometry.reports import CameraReport
from ballsight.record import layout
from ballsight_proto import BallState, BasePose

FLUSH_S = 0.25
QUALITY: dict[str, Any] = {"crf": "15", "preset": "ultrafast", "tune": "zerolatency"}  # one packet a frame, and at once


class _Encoder:
    def __init__(self, memory: int, opening: layout.Opening) -> None:
        shared = np.frombuffer(mmap.mmap(memory, 0), np.uint8)
        self._busy, self._slots = shared, shared[mmap.PAGESIZE :].reshape(-1, opening.height_px, opening.width_px, 3)
        codec = av.CodecContext.create("libx264", "w")
        assert isinstance(codec, av.VideoCodecContext)
        codec.width, codec.height, codec.pix_fmt = opening.width_px & ~1, opening.height_px & ~1, "yuv420p"
        codec.framerate, codec.time_base = Fraction(round(opening.fps)), Fraction(1, round(opening.fps))
        codec.gop_size, codec.thread_count, codec.options = round(opening.fps), 1, QUALITY
        self._codec, self._count = codec, 0

    def encode(self, slot: int) -> str:
        planes: Any = cv2.cvtColor(self._slots[slot, : self._codec.height, : self._codec.width], cv2.COLOR_BGR2YUV_I420)
        self._busy[slot] = 0
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        picture.pts, self._count = self._count, self._count + 1
        return base64.b64encode(b"".join(map(bytes, self._codec.encode(picture)))).decode()


class _File:
    def __init__(self, descriptor: int, opening: layout.Opening) -> None:
        self._stream = os.fdopen(descriptor, "wb")
        self._mcap, self._wall_zero_ns, self._t_flushed_s = Writer(self._stream), opening.wall_zero_ns, 0.0
        self._mcap.start(library="ballsight")
        self._mcap.add_metadata("ballsight", {"format": str(layout.FORMAT), "opening": opening.model_dump_json()})
        models: dict[str, tuple[str, Any]] = {
            layout.CALIBRATION: ("StoredCalibration", StoredCalibration),
            layout.POSE: ("BasePose", BasePose),
            layout.DETECTIONS: ("Seen", layout.StoredObservation),
            layout.REPORT: ("CameraReport", CameraReport),
            layout.NOTE: ("Note", layout.Note),
            layout.STATE: ("BallState", BallState),
        }
        schemas = {
            topic: (f"ballsight.{name}", _for_viewers(model.model_json_schema(mode="serialization")))
            for topic, (name, model) in models.items()
        } | {layout.VIDEO: ("foxglove.CompressedVideo", layout.VIDEO_SCHEMA)}
        self._channels = {
            topic: self._mcap.register_channel(
                topic, "json", self._mcap.register_schema(name, "jsonschema", json.dumps(schema).encode())
            )
            for topic, (name, schema) in schemas.items()
        }

    def add(self, entry: dict[str, Any], video: str | None) -> None:
        t_ns = entry["state"]["t_publish_ns"] + self._wall_zero_ns
        stamp = dict(zip(("sec", "nsec"), divmod(t_ns, 10**9), strict=True))
        for topic, message in (
            (layout.CALIBRATION, entry.get("calibration")),
            *((layout.POSE, pose) for pose in entry["poses"]),
            (layout.VIDEO, video and {"timestamp": stamp, "frame_id": "camera", "data": video, "format": "h264"}),
            (layout.DETECTIONS, entry.get("observation")),
            *((layout.REPORT, report) for report in entry["reports"]),
            *((layout.NOTE, note) for note in entry["notes"]),
            (layout.STATE, entry["state"]),
        ):
            if message:
                self._mcap.add_message(self._channels[topic], t_ns, json.dumps(message).encode(), t_ns)
        if time.monotonic() > self._t_flushed_s + FLUSH_S:
            self._t_flushed_s = time.monotonic()
            self._mcap.flush()

    def finish(self) -> None:
        self._mcap.finish()
        self._stream.close()


def _for_viewers(schema: dict[str, Any], known: dict[str, Any] | None = None) -> dict[str, Any]:
    """With no references, unions or tuples, which viewers' schema readers do not follow."""
    known = known or schema.get("$defs", {})
    if "$ref" in schema or "anyOf" in schema:
        return _for_viewers(schema["anyOf"][0] if "anyOf" in schema else known[schema["$ref"].split("/")[-1]], known)
    if schema["type"] == "array":
        items = _for_viewers(schema.get("items") or schema["prefixItems"][0], known)
        return {"type": "array", "items": items.get("items", items)}
    if schema["type"] == "object":
        return {
            "type": "object",
            "properties": {k: _for_viewers(v, known) for k, v in schema.get("properties", {}).items()},
        }
    return {"type": schema["type"]}


def record(descriptor: int, memory: int) -> None:
    entries = msgpack.Unpacker(os.fdopen(0, "rb", buffering=0))
    opening = layout.Opening.model_validate(next(entries))
    file, encoder = _File(descriptor, opening), _Encoder(memory, opening)
    waiting: deque[tuple[dict[str, Any], Future[str] | None]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for entry in entries:
            waiting.append((entry, pool.submit(encoder.encode, entry["slot"]) if "slot" in entry else None))
            while waiting and not (waiting[0][1] and not waiting[0][1].done()):
                entry, video = waiting.popleft()
                file.add(entry, video.result() if video else None)
    for entry, video in waiting:
        file.add(entry, video.result() if video else None)
    file.finish()


if __name__ == "__main__":
    os.nice(10)
    cv2.setNumThreads(1)
    try:
        os.write(1, b".")
    except BrokenPipeError:  # the service was stopped while this was loading
        sys.exit()
    try:
        record(int(sys.argv[1]), int(sys.argv[2]))
    except OSError as error:
        os.write(1, str(error.strerror).encode())
        os._exit(1)  # flushing would only fail again
