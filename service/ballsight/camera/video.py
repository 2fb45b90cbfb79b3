"""A video file, with its own time stamps and rotation."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from ballsight.camera.pictures_of_video import PictureMaker
from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.geometry.frame import Frame

log = logging.getLogger(__name__)

SAME_RATE_SHARE = 0.02  # a file at 59.94 fps, or with a few frames lost, knows its rate better than a setting of 60
# A camera's tags need not be UTF-8. PyAV 19 bears with that, and earlier releases must be told to.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}


def stamp_of(picture: av.VideoFrame, stream: av.VideoStream) -> int | None:
    if picture.pts is None or not (tick_s := stream.time_base):
        return None
    return round(Fraction(picture.pts * tick_s.numerator * 10**9, tick_s.denominator))


class VideoSource(Source):
    def __init__(self, path: Path, fps: float | None = None) -> None:
        """`fps` is the true rate, for a file whose own is wrong."""
        self._path, self._damaged, self._true_fps = path, 0, fps
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path} is empty: give a video that has frames")
        try:
            # A playlist may name any address; only local files are read.
            self._container = av.open(str(path.resolve()), container_options={"protocol_whitelist": "file"}, **ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"{path} is not a video ({error.strerror}): give a whole video file") from error
        try:
            self._start()
        except InputError:
            self.close()
            raise

    def _start(self) -> None:
        # FFmpeg would also play text and single pictures.
        kind, streams = self._container.format.name, self._container.streams.video
        if not streams or kind in ("tty", "image2", "bin", "xbin", "adf", "idf") or kind.endswith("_pipe"):
            raise InputError(f"{self._path} is not a video: give a video file, or a folder of images")
        self._stream = streams[0]
        (codec := self._stream.codec_context).thread_type = "AUTO"
        self._set_size(codec.width, codec.height)
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate or 30)
        self._own_fps = self.fps
        if self._true_fps and abs(self._true_fps / self.fps - 1) > SAME_RATE_SHARE:
            log.warning("%s says %.4g fps; playing it at camera.fps, %.4g", self._path, self.fps, self._true_fps)
            self.fps = self._true_fps
        self.frame_count = self._stream.frames or None
        self._frames = self._stamped()
        self._first = next(self._frames, None)
        if self._first is None:
            raise InputError(f"{self._path} has no frame that can be decoded: give a whole video file")
        self._set_size(*self._first.image.shape[1::-1])

    def _decoded(self) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                self._damaged += 1

    def _stamped(self) -> Iterator[Frame]:
        make_picture, period_ns = PictureMaker(), round(1e9 / self._own_fps)
        t_ns, shift_ns, index, skipped = None, 0, -1, 0
        for picture in self._decoded():
            index += 1
            stamp_ns = own_ns if (own_ns := stamp_of(picture, self._stream)) is not None else index * period_ns
            if t_ns is not None and stamp_ns + shift_ns <= t_ns:  # joined files restart their stamps
                shift_ns = t_ns + period_ns - stamp_ns
            if t_ns is not None and self._damaged > skipped:  # a lost frame keeps its number
                gap = min(self._damaged - skipped, max(0, round((stamp_ns + shift_ns - t_ns) / period_ns) - 1))
                index, skipped = index + gap, skipped + gap
            t_ns = stamp_ns + shift_ns
            image = make_picture(picture)
            if index and image.shape[:2] != (self.height_px, self.width_px):
                raise InputError(f"{self._path} changes size at frame {index}: cut it there")
            yield Frame(image, index, t_ns if self.fps == self._own_fps else round(t_ns * self._own_fps / self.fps))
        promised = self.frame_count or (self._container.duration or 0) / av.time_base * self._own_fps
        if index >= 0 and (self._damaged or index + 3 < 0.9 * promised):
            count = index + 1 - skipped
            log.warning("%s is damaged or cut short: %d frames of about %d could be read", self._path, count, promised)

    def read(self) -> Frame | None:
        first, self._first = self._first, None
        frame = first or next(self._frames, None)
        return frame and replace(frame, calibration=self.calibration)

    def close(self) -> None:
        self._container.close()
