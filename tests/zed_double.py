"""Stands in for `pyzed.sl`, playing a simulated scene, with the habits that trip up callers.

Enums are plain, buffers are reused, lengths are millimetres unless asked otherwise, stamps are wall time,
and `init.input` is a copy. `check_zed_double.py` compares its names with a listing of the real SDK.
"""

import enum
import sys
import time
import types
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

ERROR_CODE = enum.Enum(
    "ERROR_CODE",
    {
        "SENSOR_CONFIGURATION_CHANGED": -6,
        "POTENTIAL_CALIBRATION_ISSUE": -5,
        "CONFIGURATION_FALLBACK": -4,
        "SENSORS_DATA_REQUIRED": -3,
        "CORRUPTED_FRAME": -2,
        "CAMERA_REBOOTING": -1,
        "SUCCESS": 0,
        "FAILURE": 1,
        "CAMERA_NOT_DETECTED": 4,
        "INVALID_RESOLUTION": 7,
        "LOW_USB_BANDWIDTH": 8,
        "CALIBRATION_FILE_NOT_AVAILABLE": 9,
        "INVALID_SVO_FILE": 11,
        "END_OF_SVOFILE_REACHED": 13,
        "INVALID_FUNCTION_CALL": 21,
        "CANNOT_START_CAMERA_STREAM": 28,
    },
)
MODEL = enum.Enum("MODEL", "ZED ZED_M ZED2 ZED2i ZED_X ZED_XM")
RESOLUTION = enum.Enum("RESOLUTION", "HD2K HD1080 HD1200 HD720 SVGA VGA AUTO")
VIDEO_SETTINGS = enum.Enum("VIDEO_SETTINGS", "GAIN EXPOSURE EXPOSURE_TIME ANALOG_GAIN")
DEPTH_MODE = enum.Enum("DEPTH_MODE", "NONE NEURAL")
UNIT = enum.Enum("UNIT", "MILLIMETER METER")
COORDINATE_SYSTEM = enum.Enum("COORDINATE_SYSTEM", "IMAGE")
FLIP_MODE = enum.Enum("FLIP_MODE", "OFF ON AUTO")
MEM = enum.Enum("MEM", "CPU GPU")
VIEW = enum.Enum("VIEW", "LEFT SIDE_BY_SIDE")
SVO_COMPRESSION_MODE = enum.Enum("SVO_COMPRESSION_MODE", "LOSSLESS H264")
TIME_REFERENCE = enum.Enum("TIME_REFERENCE", "IMAGE CURRENT")
SVO_START_NS = 1_700_000_000 * 10**9


@dataclass
class Bench:
    """What is plugged in, and what will go wrong."""

    sim: object
    model: MODEL = MODEL.ZED2
    serial: int = 27001
    opens: deque = field(default_factory=deque)  # names of the codes that `open` returns next
    grabs: dict = field(default_factory=dict)  # by the count of grabs from 0
    stamps: dict = field(default_factory=dict)  # a function of the stamp, by the count of grabs
    inits: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)
    count: int = -1
    version: str = "5.4.0"
    disk_full: bool = False
    before_grab: object = None  # may give the name of a code
    trouble: object = None  # may change an image


_bench = None


def plug_in(monkeypatch, bench):
    monkeypatch.setattr(sys.modules[__name__], "_bench", bench)
    monkeypatch.setitem(sys.modules, "pyzed", types.ModuleType("pyzed"))
    monkeypatch.setitem(sys.modules, "pyzed.sl", sys.modules[__name__])
    return bench


@dataclass(slots=True)
class InitParameters:
    camera_resolution: RESOLUTION = RESOLUTION.AUTO
    camera_fps: int = 0
    depth_mode: DEPTH_MODE = DEPTH_MODE.NEURAL
    depth_stabilization: int = 30
    coordinate_units: UNIT = UNIT.MILLIMETER
    coordinate_system: COORDINATE_SYSTEM = COORDINATE_SYSTEM.IMAGE
    camera_disable_self_calib: bool = False
    camera_image_flip: FLIP_MODE = FLIP_MODE.OFF
    async_grab_camera_recovery: bool = False
    enable_image_validity_check: int = 1
    svo_real_time_mode: bool = False
    _svo: str = ""
    _serial: int = 0

    def __setattr__(self, name, value):
        if not isinstance(value, kind := type(self).__annotations__[name]):
            raise TypeError(f"{name} takes {kind}")
        object.__setattr__(self, name, value)

    @property
    def input(self):
        return InitParameters()

    def set_from_svo_file(self, svo_input_filename):
        self._svo = svo_input_filename

    def set_from_serial_number(self, serial_number):
        self._serial = serial_number


@dataclass(slots=True)
class RuntimeParameters:
    enable_depth: bool = True


@dataclass(slots=True)
class Resolution:
    width: int
    height: int


@dataclass(slots=True)
class Timestamp:
    data_ns: int

    def get_nanoseconds(self):
        return self.data_ns


@dataclass(slots=True)
class CameraParameters:
    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(slots=True)
class CalibrationParameters:
    left_cam: CameraParameters
    right_cam: CameraParameters
    _baseline: float

    def get_camera_baseline(self):
        return self._baseline


@dataclass(slots=True)
class CameraConfiguration:
    resolution: Resolution
    fps: float
    calibration_parameters: CalibrationParameters


@dataclass(slots=True)
class CameraInformation:
    serial_number: int
    camera_model: MODEL
    camera_configuration: CameraConfiguration


@dataclass(slots=True)
class RecordingParameters:
    video_filename: str
    compression_mode: SVO_COMPRESSION_MODE


@dataclass(slots=True)
class RecordingStatus:
    status: bool


class IMUData:
    def get_linear_acceleration(self):
        return (9.81 * _bench.sim.rig.eye_from_court[0][:, 2]).tolist()


class SensorsData:
    def get_imu_data(self):
        return IMUData()


class Mat:
    _pixels = _memory = None

    def get_data(self, memory_type=MEM.CPU):
        if memory_type is not self._memory:
            raise ValueError("the Mat is in the other memory")
        return self._pixels


class Camera:
    _init = None

    def open(self, py_init):
        _bench.inits.append(py_init)
        code = ERROR_CODE[_bench.opens.popleft() if _bench.opens else "SUCCESS"]
        if py_init._serial not in (0, _bench.serial):
            code = ERROR_CODE.CAMERA_NOT_DETECTED
        self._init = py_init if code.value <= 0 else None
        self._zero_ns = time.time_ns() - self._elapsed_ns(_bench.count + 1)
        return code

    def is_opened(self):
        return self._init is not None

    def close(self):
        self._init = None

    def _elapsed_ns(self, count):
        return round(count * 1e9 / _bench.sim.fps)

    def grab(self, py_runtime):
        assert self._init, "grab on a closed camera"
        if _bench.before_grab and (name := _bench.before_grab()):
            return ERROR_CODE[name]
        _bench.count += 1
        if self._init._svo:
            if _bench.count >= _bench.sim.rally_frames:
                return ERROR_CODE.END_OF_SVOFILE_REACHED
            self._stamp_ns = SVO_START_NS + self._elapsed_ns(_bench.count)
        else:
            self._stamp_ns = self._zero_ns + self._elapsed_ns(_bench.count)
            time.sleep(max(0, self._stamp_ns - time.time_ns()) / 1e9)
        return ERROR_CODE[_bench.grabs.get(_bench.count, "SUCCESS")]

    def get_sensors_data(self, py_sensor_data, time_reference):
        return ERROR_CODE.FAILURE if _bench.model is MODEL.ZED else ERROR_CODE.SUCCESS

    def enable_recording(self, record):
        Path(record.video_filename).write_bytes(b"svo")
        return ERROR_CODE.SUCCESS

    def get_recording_status(self):
        return RecordingStatus(not _bench.disk_full)

    def disable_recording(self):
        pass

    @staticmethod
    def get_sdk_version():
        return _bench.version

    def get_timestamp(self, time_reference):
        if time_reference is not TIME_REFERENCE.IMAGE:
            return Timestamp(time.time_ns())
        return Timestamp(_bench.stamps.get(_bench.count, int)(self._stamp_ns))

    def retrieve_image(self, py_mat, view=VIEW.LEFT, mem_type=MEM.CPU):
        py_mat._memory = mem_type
        image = cv2.cvtColor(
            _bench.trouble(_bench.count) if _bench.trouble else _bench.sim.render(_bench.count), cv2.COLOR_BGR2BGRA
        )
        image = image if view is VIEW.SIDE_BY_SIDE else np.hsplit(image, 2)[0]
        if py_mat._pixels is None or py_mat._pixels.shape != image.shape:
            py_mat._pixels = np.empty_like(image)
        py_mat._pixels[:] = image
        return ERROR_CODE.SUCCESS

    def get_svo_number_of_frames(self):
        return _bench.sim.rally_frames

    def is_camera_setting_supported(self, setting):
        return setting in (VIDEO_SETTINGS.GAIN, VIDEO_SETTINGS.EXPOSURE) or "ZED_X" in _bench.model.name

    def set_camera_settings(self, settings, value=-1):
        if self._init._svo or not isinstance(value, int) or not self.is_camera_setting_supported(settings):
            return ERROR_CODE.INVALID_FUNCTION_CALL
        _bench.settings[settings.name] = value
        return ERROR_CODE.SUCCESS

    def get_camera_information(self):
        calibration = _bench.sim.calibration
        baseline = -calibration.translation_m[0] * (1 if self._init.coordinate_units is UNIT.METER else 1000)
        lenses = CalibrationParameters(*(CameraParameters(*lens[:4]) for lens in calibration.lenses), baseline)
        size = Resolution(calibration.width_px, calibration.height_px)
        return CameraInformation(_bench.serial, _bench.model, CameraConfiguration(size, _bench.sim.fps, lenses))
