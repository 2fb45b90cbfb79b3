"""Frames that a program hands over as NumPy arrays."""

import statistics
import time
from collections import deque
from collections.abc import Sequence
from fractions import Fraction

import cv2
import numpy as np

from ballsight.camera.delay import capture_delay
from ballsight.camera.optics_files import load_calibration
from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings
from ballsight.geometry.frame import Frame
from ballsight_proto import BasePose

USUAL_FPS = 60.0  # until two frames have shown the rate
RATE_FRAMES = 31  # the rate is the median over this many, so that a dropped frame does not change it
MAX_RATE_DENOMINATOR = 1001  # as in 29.97, which is 30000 / 1001
MAX_INSTANT_NS = 2**62
MIN_PERIOD_NS = 100_000  # no camera is quicker; stamps in microseconds would be
MIN_FPS = 10.0  # after a pause, a state must not stay valid for three such pauses

Image = np.ndarray | Sequence[np.ndarray]


def checked_eyes(image: Image) -> list[np.ndarray]:
    """One picture, or two that are alike, each as rows, columns and one or three channels."""
    eyes = list(image) if isinstance(image, tuple | list) and len(image) == 2 else [image]
    for eye in eyes:
        if not isinstance(eye, np.ndarray):
            raise TypeError(
                f"the image must be a NumPy array, or a pair of them (left, right), not {type(eye).__name__}"
            )
        if eye.dtype != np.uint8:
            raise TypeError(f"the image must have the dtype uint8, not {eye.dtype}: scale it to 0..255 and convert it")
        if eye.ndim < 2 or eye.shape[2:] not in ((), (1,), (3,)):
            raise InputError(
                f"the image must have the shape (rows, columns, 3) for BGR or (rows, columns) for grey, not {eye.shape}"
            )
    if len({np.shape(eye) for eye in eyes}) > 1:
        raise InputError(f"the two eyes must have one shape, not {np.shape(eyes[0])} and {np.shape(eyes[1])}")
    return [np.atleast_3d(eye) for eye in eyes]


def whole_size_px(eyes: Sequence[np.ndarray]) -> tuple[int, int]:
    return len(eyes) * eyes[0].shape[1], eyes[0].shape[0]


def checked_instant(t_ns: int) -> int:
    if isinstance(t_ns, bool) or not isinstance(t_ns, int | np.integer):
        raise TypeError(
            f"t_capture_ns must be an integer number of nanoseconds, not the {type(t_ns).__name__} {t_ns!r}"
        )
    if abs(int(t_ns)) > MAX_INSTANT_NS:
        raise InputError(f"t_capture_ns must be within 2**62 nanoseconds of zero, not {t_ns}")
    return int(t_ns)


class ArraySource(Source):
    """Each `put` is followed by one `read`."""

    real_time = False  # its caller sets the pace

    def __init__(self, camera: CameraSettings, width_px: int, height_px: int, *, live: bool) -> None:
        self._set_size(width_px, height_px)
        if camera.calibration:
            self.calibration = load_calibration(
                camera.calibration, width_px, height_px, rectified=camera.images == "rectified"
            )
        self.origin, self.fps, self._fps_is_stated = (
            "live" if live else "replay",
            camera.fps or USUAL_FPS,
            bool(camera.fps),
        )
        if live and camera.capture_delay_ms is not None:
            self.delay = capture_delay(camera, self.fps)
        self._new_image()  # so that no frame waits for the pool's memory
        self._periods_ns: deque[int] = deque(maxlen=RATE_FRAMES)
        self._frame: Frame | None = None

    def put(self, eyes: Sequence[np.ndarray], t_capture_ns: int, poses: tuple[BasePose, ...]) -> None:
        """Copies the pixels. A frame that is refused changes nothing."""
        t_arrival_ns, last = time.monotonic_ns() if self.origin == "live" else None, self._frame
        if whole_size_px(eyes) != (self.width_px, self.height_px):
            size = "{}x{}".format(*whole_size_px(eyes))
            raise InputError(f"the image must be {self.width_px}x{self.height_px} like the first, not {size}")
        if last and t_capture_ns <= last.t_capture_ns:
            raise InputError(
                f"t_capture_ns must be later than the last frame's {last.t_capture_ns}, not {t_capture_ns}"
            )
        if last:
            self._measure_rate(t_capture_ns - last.t_capture_ns)
        image = self._new_image()
        for eye, place in zip(eyes, np.hsplit(image, len(eyes)), strict=True):
            if eye.shape[2] == 1:
                cv2.cvtColor(eye, cv2.COLOR_GRAY2BGR, place)
            else:
                np.copyto(place, eye)
        index = last.index + 1 if last else 0
        self._frame = Frame(image, index, t_capture_ns, t_arrival_ns, self.calibration, poses=poses)

    def _measure_rate(self, period_ns: int) -> None:
        if period_ns < MIN_PERIOD_NS:
            raise InputError(
                f"t_capture_ns must be in nanoseconds, and this frame is only {period_ns} after the last: "
                "multiply milliseconds by 10**6, and microseconds by 10**3"
            )
        if self._fps_is_stated:
            return
        self._periods_ns.append(period_ns)
        rate = Fraction(10**9, statistics.median_low(self._periods_ns))
        self.fps = max(MIN_FPS, float(rate.limit_denominator(MAX_RATE_DENOMINATOR)))

    def read(self) -> Frame | None:
        return self._frame
