"""A UVC camera through Video4Linux: an ordinary webcam, or a USB ZED without its SDK."""

import time

import cv2

from ballsight.camera.delay import USB_ZED_MS, capture_delay
from ballsight.camera.factory_file import ZED_MODES
from ballsight.camera.source import MAX_AGE_NS, Fault, Source
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings
from ballsight.geometry.frame import Frame

REOPEN_WAIT_S, USUAL_FPS, SLOWER_SHARE = 0.5, 60.0, 0.95
MANUAL_EXPOSURE, EXPOSURE_UNIT_US = 1, 100  # as Video4Linux has them
ZED_EXPOSURE = (
    "without its SDK a ZED chooses its own exposure, which may smear a 20 m/s ball by 22 cm: "
    "use the source zed, or keep to bright light"
)


class UvcSource(Source):
    origin = "live"

    def __init__(self, device: str, settings: CameraSettings) -> None:
        self._device, self._settings = device, settings
        self._index, self._is_zed = -1, any(path.suffix.lower() == ".conf" for path in settings.calibration or ())
        self._t_whole_ns: int | None = None
        if not self._open():
            raise InputError(f"cannot open the camera {device}: plug it in, and close other programs that use it")
        size = (int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        if (wanted := self._wanted_size()) and (settings.resolution or settings.size_px) and size != wanted:
            self.close()
            raise InputError(
                f"{device} gives {size[0]}x{size[1]}, not {wanted[0]}x{wanted[1]}: "
                "use a USB 3 port, or change camera.resolution or camera.size_px"
            )
        self._set_size(*size)
        self._new_image()  # so that no frame waits for the pool's memory
        self._read_timing()
        if self._is_zed:
            self.warn("exposure_not_set", ZED_EXPOSURE)

    def _read_timing(self) -> None:
        self.fps, settings = self._capture.get(cv2.CAP_PROP_FPS) or 30.0, self._settings
        self.delay = capture_delay(settings, self.fps, USB_ZED_MS.get(round(self.fps)) if self._is_zed else None)

    def _wanted_size(self) -> tuple[int, int] | None:
        if self._settings.size_px:
            return self._settings.size_px
        stereo = self._settings.calibration is not None
        if not stereo and not self._settings.resolution:
            return None
        width_px, height_px, _ = ZED_MODES[self._settings.resolution or "HD720"]
        return (2 * width_px if stereo else width_px), height_px

    def _open(self) -> bool:
        self._capture = cv2.VideoCapture(self._device, cv2.CAP_V4L2)
        wanted_fps = self._settings.fps or USUAL_FPS
        # Uncompressed pictures are sharper, but USB 2 carries few of them.
        if (first := self._ask_for(None, wanted_fps))[1] < SLOWER_SHARE * wanted_fps or not first[0]:
            own = int(self._capture.get(cv2.CAP_PROP_FOURCC))
            if self._ask_for(cv2.VideoWriter.fourcc(*"MJPG"), wanted_fps) <= first:
                self._ask_for(own, wanted_fps)
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)  # a longer queue would hand over old frames
        if (exposure_us := self._settings.exposure_us) and self._capture.isOpened() and not self._is_zed:
            self._capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, MANUAL_EXPOSURE)
            if not self._capture.set(cv2.CAP_PROP_EXPOSURE, max(1, round(exposure_us / EXPOSURE_UNIT_US))):
                self.warn("exposure_not_set", f"{self._device} refuses camera.exposure_us, and chooses its own")
        return self._capture.isOpened()

    def _ask_for(self, fourcc: int | None, fps: float) -> tuple[bool, float]:
        """Whether the camera then gives the wanted size, and its rate."""
        capture, sides = self._capture, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        if fourcc:
            capture.set(cv2.CAP_PROP_FOURCC, fourcc)
        wanted = dict(zip(sides, self._wanted_size() or (), strict=False))
        for side, size_px in wanted.items():
            capture.set(side, size_px)
        capture.set(cv2.CAP_PROP_FPS, fps)
        return all(capture.get(side) == size_px for side, size_px in wanted.items()), capture.get(cv2.CAP_PROP_FPS)

    def read(self) -> Frame | Fault:
        grabbed = self._capture.grab()
        t_arrival_ns = time.monotonic_ns()  # before the colour conversion
        image = self._capture.retrieve(self._new_image())[1] if grabbed else None
        if image is None or image.shape[:2] != (self.height_px, self.width_px):
            self.close()
            time.sleep(REOPEN_WAIT_S)
            if self._open():  # perhaps at another rate
                self._read_timing()
            return Fault("no_camera")
        # A frame may have waited in the driver's queue. The kernel stamped its first bytes, a period before its last.
        t_kernel_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
        if not 0 <= t_arrival_ns - t_kernel_ns < MAX_AGE_NS:
            return Fault("bad_frames")
        t_whole_ns = t_kernel_ns + round(1e9 / self.fps)
        if self._t_whole_ns and t_whole_ns <= self._t_whole_ns:
            return Fault("bad_frames")
        self._index += self._periods_between(self._t_whole_ns, t_whole_ns)
        self._t_whole_ns = t_whole_ns
        return Frame(image, self._index, min(t_arrival_ns, t_whole_ns - self.delay.ns), t_arrival_ns, self.calibration)

    def exposure_us(self) -> float | None:
        units = self._capture.get(cv2.CAP_PROP_EXPOSURE)
        return EXPOSURE_UNIT_US * units if units > 0 and not self._is_zed else None

    def close(self) -> None:
        self._capture.release()
