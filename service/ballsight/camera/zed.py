"""A ZED through Stereolabs' SDK, live or from an SVO recording. Frames are rectified."""

import importlib.util
import logging
import re
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ballsight.camera.delay import USB_ZED_MS, capture_delay
from ballsight.camera.exposure import AutoExposure
from ballsight.camera.factory_file import USB_ROW_TIME_US
from ballsight.camera.source import MAX_AGE_NS, Fault, Source
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings
from ballsight.geometry.frame import Frame
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration

log = logging.getLogger(__name__)

OLDEST_LIVE = 5, 0, 2  # the first whose `grab` lets go of Python's lock
SOUND_VALIDITY = 5, 2  # before it, a picture that is only dark may be called corrupted
SVO_PATIENCE_S = 0.5  # the SDK's encoder refuses a frame now and then
SKIPS_BEFORE_FAULT = 5
STEP_NS = 1_000_000
IMU_EVERY_NS = 500_000_000
REOPEN_WAIT_S = (0.25, 4.0)  # first and longest
_REMEDIES = {
    "CAMERA_NOT_DETECTED": "plug the camera in, and check its serial number",
    "LOW_USB_BANDWIDTH": "use a USB 3 port that no other camera shares",
    "CANNOT_START_CAMERA_STREAM": "close the other program that uses the camera",
    "CALIBRATION_FILE_NOT_AVAILABLE": "fetch its SN*.conf from calib.stereolabs.com into the SDK's settings folder",
    "INVALID_RESOLUTION": "set camera.resolution to one that this model has",
    "INVALID_SVO_FILE": "give a whole SVO recording",
}
_REMEDY_OTHERWISE = "run the SDK's ZED_Diagnostic tool"


def import_sdk() -> Any:
    try:
        return importlib.import_module("pyzed.sl")
    except ImportError as error:
        remedy = "install the ZED SDK, run its get_python_api.py with this Python, and then install ballsight again"
        if error.name == "pyzed.sl":
            raise InputError(
                f"the installed pyzed is PyPI's unrelated package: pip uninstall pyzed, {remedy}"
            ) from error
        raise InputError(f"the ZED SDK's pyzed does not load ({error}): {remedy}") from error


class ZedSource(Source):
    def __init__(self, settings: CameraSettings, serial: int | None = None, recording: Path | None = None) -> None:
        self._sl = sl = import_sdk()
        self._version = tuple(map(int, re.findall(r"\d+", version := sl.Camera.get_sdk_version())[:3]))
        if self._version < OLDEST_LIVE and not recording:
            raise InputError(
                f"the ZED SDK {version} stops every other thread while it waits for a frame, which makes answers late: "
                "install 5.0.2 or later, or open the camera as /dev/video0"
            )
        self._settings, self._serial, self._recording = settings, serial, recording
        self.origin = "replay" if recording else "live"
        self._camera, self._mat, self._runtime = sl.Camera(), sl.Mat(), sl.RuntimeParameters()
        self._runtime.enable_depth = False
        self._index, self._stamp_ns, self._t_arrival_ns = -1, 0, 0
        self._svo: Path | None = None
        self._svo_failures = 0
        self._exposure = AutoExposure(settings.exposure_us, settings.gain)
        self._up: tuple[float, ...] | None = None
        self._t_up_ns = 0
        self._wall_zero_ns: int | None = None
        self._reopen_wait_s = REOPEN_WAIT_S[0]
        try:
            if failure := self._open():
                raise InputError(f"cannot open the ZED ({failure}): {_REMEDIES.get(failure, _REMEDY_OTHERWISE)}")
        except InputError:
            self.close()
            raise

    def _open(self) -> str | None:
        """The SDK's name for the failure, if there is one."""
        sl, init = self._sl, self._sl.InitParameters()
        init.depth_mode, init.depth_stabilization = sl.DEPTH_MODE.NONE, 0
        init.coordinate_units, init.coordinate_system = sl.UNIT.METER, sl.COORDINATE_SYSTEM.IMAGE
        init.camera_disable_self_calib = True  # it would move the camera's pose at each start
        init.camera_image_flip = sl.FLIP_MODE.OFF
        init.async_grab_camera_recovery = True
        init.enable_image_validity_check = self._version >= SOUND_VALIDITY
        if self._recording:
            init.set_from_svo_file(str(self._recording))
            init.svo_real_time_mode = False
        else:
            init.camera_resolution = getattr(sl.RESOLUTION, self._settings.resolution or "AUTO")
            init.camera_fps = round(self._settings.fps or 0)  # 0 is the mode's highest
            if self._serial:
                init.set_from_serial_number(self._serial)
        code = self._camera.open(init)
        if code.value > 0 or not self._camera.is_opened():
            return str(code.name)
        self._note(code)
        self._read_information()
        if self._recording:
            self.frame_count = self._camera.get_svo_number_of_frames()
        else:
            self._set_exposure()
        return None

    def _read_information(self) -> None:
        information = self._camera.get_camera_information()
        self._serial = information.serial_number  # the pose is this camera's: reopen no other
        mode = information.camera_configuration
        rectified, width_px, height_px = mode.calibration_parameters, mode.resolution.width, mode.resolution.height
        self._set_size(2 * width_px, height_px)
        self._new_image()  # so that no frame waits for the pool's memory
        self.fps = float(mode.fps)
        usb = "ZED_X" not in information.camera_model.name
        self.delay = capture_delay(self._settings, self.fps, USB_ZED_MS.get(round(self.fps)) if usb else None)
        baseline_m = abs(rectified.get_camera_baseline())
        if not 0.04 <= baseline_m <= 0.2:
            raise InputError(f"the ZED reports a baseline of {baseline_m:g} m: fetch its calibration file again")
        left, right = (make_lens(eye.fx, eye.fy, eye.cx, eye.cy) for eye in (rectified.left_cam, rectified.right_cam))
        old = self.calibration
        if old and np.array_equal(old.lenses, (left, right)) and old.translation_m[0] == -baseline_m:
            return
        row_time_us = USB_ROW_TIME_US.get(height_px, 0.0) if usb else 0.0
        translation_m = np.array([-baseline_m, 0, 0])
        self.calibration = Calibration(
            width_px, height_px, (left, right), np.eye(3), translation_m, row_time_us, self._serial, rectified=True
        )

    def _set_exposure(self) -> None:
        names, exposure_us, gain = self._sl.VIDEO_SETTINGS, self._exposure.exposure_us, self._exposure.gain
        if self._camera.is_camera_setting_supported(names.EXPOSURE_TIME):
            values = {names.EXPOSURE_TIME: exposure_us, names.ANALOG_GAIN: 1000 + 150 * gain}
        else:  # a percentage, linear from 170 us to a longest exposure that depends on the rate
            longest_us = 19_970 if self.fps <= 30 else 10_840 if self.fps <= 60 else 10_110
            values = {names.EXPOSURE: np.clip(100 * (exposure_us - 170) / (longest_us - 170), 0, 100), names.GAIN: gain}
        for setting, value in values.items():
            code = self._camera.set_camera_settings(setting, round(value))
            if code.value > 0:
                self._warn(f"{setting.name.lower()}_not_set")

    def _note(self, code: Any) -> None:
        if code.name in ("SENSORS_DATA_REQUIRED", "POTENTIAL_CALIBRATION_ISSUE", "CONFIGURATION_FALLBACK"):
            self._warn(code.name.lower())

    def _warn(self, name: str) -> None:
        self.warn(name, f"the ZED reports {name}")

    def record_svo(self, path: Path) -> None:
        if self._recording or path.exists():  # the SDK would overwrite it
            raise InputError(f"cannot record {path}: it needs a live ZED, and a name that is not taken")
        parameters = self._sl.RecordingParameters(str(path), self._sl.SVO_COMPRESSION_MODE.H264)
        if (code := self._camera.enable_recording(parameters)).value > 0:
            raise InputError(f"the ZED cannot record {path} ({code.name}): use --record-frames video")
        self._svo = path

    def _stop_svo(self, reason: str) -> None:
        if self._svo:
            self._camera.disable_recording()
            if reason:
                self.warn("recording_stopped", f"stopped recording to {self._svo}: {reason}")
            self._svo = None

    def exposure_us(self) -> float | None:
        return None if self._recording else self._exposure.exposure_us

    def up(self) -> np.ndarray | None:
        data = self._sl.SensorsData()
        if self._recording or self._camera.get_sensors_data(data, self._sl.TIME_REFERENCE.IMAGE).value > 0:
            return None
        reading = np.array(data.get_imu_data().get_linear_acceleration())
        return reading if 9 < np.linalg.norm(reading) < 10.6 else None

    def read(self) -> Frame | Fault | None:
        for _ in range(SKIPS_BEFORE_FAULT):
            if not self._camera.is_opened() and not self._reopen():
                return Fault("no_camera")
            if self._exposure.advance():  # now, while no frame is waiting
                self._set_exposure()
            # Some warnings bring a good frame and some do not, so neither == nor <= SUCCESS will do.
            code = self._camera.grab(self._runtime)
            if code.name == "END_OF_SVOFILE_REACHED":
                return None
            if code.name == "CAMERA_REBOOTING":
                time.sleep(0.02)
                return Fault("no_camera")
            if code.value > 0:
                return self._fail(code.name)
            self._note(code)
            failed = self._svo and not self._camera.get_recording_status().status
            self._svo_failures = self._svo_failures + 1 if failed else 0
            if self._svo_failures > SVO_PATIENCE_S * self.fps:
                self._stop_svo("frames cannot be written; the disk may be full")
            if code.name in ("CONFIGURATION_FALLBACK", "SENSOR_CONFIGURATION_CHANGED"):
                self._read_information()
            corrupt = code.name == "CORRUPTED_FRAME" and self._version >= SOUND_VALIDITY
            if not corrupt and (frame := self._retrieve()):
                return frame
        return Fault("bad_frames")

    def _retrieve(self) -> Frame | None:
        stamp_ns = self._camera.get_timestamp(self._sl.TIME_REFERENCE.IMAGE).get_nanoseconds()
        # The stamp is wall time, which NTP may step. Its age is not, unless the step came since the last frame.
        age_ns, now_ns = time.time_ns() - stamp_ns, time.monotonic_ns()
        t_arrival_ns = stamp_ns if self._recording else now_ns - max(0, age_ns)
        zero_ns, self._wall_zero_ns = self._wall_zero_ns, stamp_ns + age_ns - now_ns
        if not self._recording and zero_ns is not None and abs(self._wall_zero_ns - zero_ns) > STEP_NS:
            return None
        repeated, self._stamp_ns = stamp_ns == self._stamp_ns, stamp_ns
        if repeated or t_arrival_ns <= self._t_arrival_ns or not (self._recording or -1e6 < age_ns < MAX_AGE_NS):
            return None
        if self._camera.retrieve_image(self._mat, self._sl.VIEW.SIDE_BY_SIDE, self._sl.MEM.CPU).value > 0:
            return None
        # This drops the alpha channel, and so copies the picture out of the SDK's reused buffer.
        cv2.cvtColor(self._mat.get_data(), cv2.COLOR_BGRA2BGR, image := self._new_image())
        self._index += self._periods_between(self._t_arrival_ns, t_arrival_ns)
        self._t_arrival_ns, self._reopen_wait_s = t_arrival_ns, REOPEN_WAIT_S[0]
        t_capture_ns = t_arrival_ns - self.delay.ns
        if t_arrival_ns > self._t_up_ns + IMU_EVERY_NS:
            self._t_up_ns, self._up = t_arrival_ns, None if (up := self.up()) is None else tuple(up.tolist())
        if not self._recording:
            self._exposure.meter(image, t_arrival_ns)
        t_host_ns = None if self._recording else t_arrival_ns
        return Frame(image, self._index, t_capture_ns, t_host_ns, self.calibration, up=self._up)

    def _fail(self, name: str) -> Fault:
        if self._recording:
            raise InputError(f"cannot read on in {self._recording} ({name}): give a whole SVO recording")
        log.warning("lost the ZED (%s): %s", name, _REMEDIES.get(name, _REMEDY_OTHERWISE))
        self._stop_svo("the camera was lost")
        self.close()
        return Fault("no_camera")

    def _reopen(self) -> bool:
        time.sleep(self._reopen_wait_s)
        self._reopen_wait_s = min(2 * self._reopen_wait_s, REOPEN_WAIT_S[1])
        if failure := self._open():
            self._fail(failure)
        return not failure

    def close(self) -> None:
        self._stop_svo("")
        self._mat = self._sl.Mat()  # GPU memory must go before the camera's CUDA context does
        self._camera.close()
