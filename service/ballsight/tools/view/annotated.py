"""Writes annotated frames as H.264, with the source's own timing."""

from fractions import Fraction
from pathlib import Path

import av

from ballsight.camera.source import Source
from ballsight.geometry.frame import Frame
from ballsight.geometry.rig import Rig
from ballsight.tools.view.overlay import annotate
from ballsight_proto import BallState

TICK_S = Fraction(1, 90_000)


class AnnotatedVideo:
    def __init__(self, path: Path, source: Source) -> None:
        self._t_first_ns: int | None = None
        self._container = av.open(str(path), "w")
        rate = Fraction(source.fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "21"})
        self._codec = self._stream.codec_context
        # 4:2:0 needs even sides.
        self._codec.width, self._codec.height = (source.calibration or source).width_px & ~1, source.height_px & ~1
        self._codec.time_base = TICK_S

    def add(self, frame: Frame, state: BallState, rig: Rig | None) -> None:
        if self._t_first_ns is None:
            self._t_first_ns = frame.t_capture_ns
        pixels = annotate(frame.image, state, rig)[: self._codec.height, : self._codec.width]
        picture = av.VideoFrame.from_ndarray(pixels, "bgr24")
        picture.pts, picture.time_base = round((frame.t_capture_ns - self._t_first_ns) / 10**9 / TICK_S), TICK_S
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
