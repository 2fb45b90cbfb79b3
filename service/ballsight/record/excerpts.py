"""Any stretch of a recording with its pictures, without reading what comes before."""

import base64
from collections.abc import Iterator
from typing import Any

import av
import cv2
import numpy as np

from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig
from ballsight.record.reader import Entry, Recording

KEY_FRAME = "AAAAAW"  # the base64 of H.264's start code and the header that comes with each key frame
KEY_FRAME_WITHIN_NS = 4 * 10**9  # one a second, unless the encoder had to leave frames out


class Decoder:
    def __init__(self) -> None:
        self._codec: Any = av.CodecContext.create("h264", "r")

    def __call__(self, video: str) -> np.ndarray | None:
        pictures = self._codec.decode(av.Packet(base64.b64decode(video)))
        return cv2.cvtColor(pictures[0].to_ndarray(), cv2.COLOR_YUV2BGR_I420) if pictures else None


class Excerpts:
    """Instants are those of publishing, on the run's clock."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._chunks = recording, recording.chunks()
        self.span_ns = (self._chunks[0].start_ns, self._chunks[-1].end_ns) if self._chunks else (0, 0)
        self.calibration = next((one.calibration for one in recording.entries(quiet=True) if one.observation), None)

    def starting(self, t_ns: int) -> Iterator[tuple[Entry, np.ndarray | None]]:
        offset = max((one.offset for one in self._chunks if one.start_ns <= t_ns - KEY_FRAME_WITHIN_NS), default=0)
        decode, videos, keyed = Decoder(), list[str](), False
        for entry in self._recording.entries(quiet=True, offset=offset):
            if entry.video and entry.video.startswith(KEY_FRAME):
                videos, keyed = [], True
            videos += [entry.video] if entry.video and keyed else []
            if (entry.state.t_publish_ns or 0) >= t_ns:
                images, videos = [None, *map(decode, videos)], []
                yield entry, images[-1] if entry.video else None

    def rig_of(self, entry: Entry) -> Rig | None:
        """None where the camera was not where the settings say."""
        settings, opening, health = self._recording.settings, self._recording.opening, entry.state.health
        calibration, aim = self.calibration, entry.observation.aim if entry.observation else None
        if settings.one_camera and not calibration:
            calibration = Calibration.of_one_eye(settings.one_camera.focal_px, opening.width_px, opening.height_px)
        if settings.base or not (calibration and settings.camera.position) or (health and health.pose_correction_m):
            return None
        rig = Rig.from_settings(calibration, settings.camera)
        return rig.aimed(aim) if aim else rig
