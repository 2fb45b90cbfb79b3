"""Writes annotated frames as H.264, with the source's own timing."""

from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
import numpy as np

from ballsight.geometry.rig import Rig
from ballsight.tools.view.overlay import Overlay
from ballsight_proto import BallState

TICK_S = Fraction(1, 90_000)
SMALL_PX = 800


class AnnotatedVideo:
    """`size_px` is one eye's. A `small` video suits a page."""

    def __init__(self, file: Path | BytesIO, size_px: tuple[int, int], fps: float, *, small: bool = False) -> None:
        self._t_first_ns, self._overlay, self._width_px, self.frames = 0, Overlay(), size_px[0], 0
        self._container = av.open(str(file), "w") if isinstance(file, Path) else av.open(file, "w", "mp4")
        quality = {"preset": "veryfast", "crf": "26"} if small else {"preset": "ultrafast", "crf": "21"}
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001), quality)
        codec, scale = self._stream.codec_context, min(1.0, SMALL_PX / max(size_px)) if small else 1.0
        codec.width, codec.height = (int(scale * side_px) & ~1 for side_px in size_px)  # 4:2:0 needs even sides
        codec.time_base = TICK_S

    def add(self, image: np.ndarray, state: BallState, rig: Rig | None) -> None:
        t_ns = state.t_capture_ns or 0
        self._t_first_ns, self.frames = self._t_first_ns if self.frames else t_ns, self.frames + 1
        picture = av.VideoFrame.from_ndarray(self._overlay.draw(image[:, : self._width_px], state, rig), "bgr24")
        picture.pts, picture.time_base = round((t_ns - self._t_first_ns) / 10**9 / TICK_S), TICK_S
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
