"""A network camera, or anything else that FFmpeg opens as a stream."""

import time
from collections.abc import Iterator
from contextlib import suppress

import av

from ballsight.camera.delay import NETWORK_MS, capture_delay
from ballsight.camera.pictures_of_video import PictureMaker
from ballsight.camera.source import MAX_AGE_NS, Fault, Source
from ballsight.camera.video import ANY_TAGS, stamp_of
from ballsight.common.addresses import without_secrets
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings
from ballsight.geometry.frame import Frame

OPEN_S, READ_S, REOPEN_WAIT_S = 5.0, 2.0, 0.5
SETTLING_S = 0.5  # what the sender and FFmpeg have stored up comes first, and its age cannot be told
DRIFT = 2e-4  # the camera's clock may run this much slower than ours
# No local file, whatever a playlist names; and nothing is held back to be put in order.
OPTIONS = {
    "protocol_blacklist": "file,pipe,fd,subfile,concat",
    "rtsp_transport": "tcp",
    "fflags": "nobuffer",
    "flags": "low_delay",
    "analyzeduration": "500000",
}


class StreamSource(Source):
    """The sender's stamps space the frames. The quickest frame so far ties them to our clock, so a late one is old."""

    origin = "live"

    def __init__(self, address: str, settings: CameraSettings) -> None:
        self._address, self._index, self._t_last_ns = address, -1, 0
        self._container: av.container.InputContainer | None = None
        if failure := self._open():
            raise InputError(
                f"cannot open the stream {without_secrets(address)} ({failure}): check its address and password"
            )
        self._set_size(self._stream.codec_context.width, self._stream.codec_context.height)
        self.fps = settings.fps or float(self._stream.average_rate or self._stream.guessed_rate or 30)
        self.delay = capture_delay(settings, self.fps, NETWORK_MS)

    def _open(self) -> str | None:
        """FFmpeg's own errors quote the address, so only the reason is passed on."""
        try:
            self._container = av.open(self._address, options=OPTIONS, timeout=(OPEN_S, READ_S), **ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            return error.strerror or "no reason given"
        if not self._container.streams.video:
            self.close()
            return "it has no video"
        self._stream = self._container.streams.video[0]
        self._pictures: Iterator[av.VideoFrame] = self._container.decode(self._stream)
        self._make_picture = PictureMaker()
        self._t_first_ns: int | None = None
        self._stamp_ns = self._offset_ns = 0
        return None

    def read(self) -> Frame | Fault:
        picture = None
        with suppress(av.FFmpegError, OSError):
            picture = next(self._pictures, None) if self._container else None
        if not picture:
            self.close()
            time.sleep(REOPEN_WAIT_S)
            self._open()
            return Fault("no_camera")
        t_arrival_ns, stamp_ns = time.monotonic_ns(), stamp_of(picture, self._stream)
        t_ns = self._on_our_clock(t_arrival_ns if stamp_ns is None else stamp_ns, t_arrival_ns)
        if t_ns is None or t_ns <= self._t_last_ns:
            return Fault("no_camera")
        if (image := self._make_picture(picture)).shape[:2] != (self.height_px, self.width_px):
            return Fault("bad_frames")
        self._index, self._t_last_ns = self._index + self._periods_between(self._t_last_ns, t_ns), t_ns
        return Frame(image, self._index, t_ns - self.delay.ns, t_arrival_ns, self.calibration)

    def _on_our_clock(self, stamp_ns: int, t_arrival_ns: int) -> int | None:
        if self._t_first_ns is None or stamp_ns < self._stamp_ns:
            self._t_first_ns, self._stamp_ns, self._offset_ns = t_arrival_ns, stamp_ns, t_arrival_ns - stamp_ns
        allowed_ns = self._offset_ns + round(DRIFT * (stamp_ns - self._stamp_ns))
        self._stamp_ns, self._offset_ns = stamp_ns, min(allowed_ns, t_arrival_ns - stamp_ns)
        if t_arrival_ns - stamp_ns - self._offset_ns > MAX_AGE_NS:  # only a new connection drops the backlog
            self.close()
        return (
            stamp_ns + self._offset_ns
            if self._container and t_arrival_ns - self._t_first_ns > SETTLING_S * 1e9
            else None
        )

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._container = None
