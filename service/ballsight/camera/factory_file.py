"""Reads a ZED's factory calibration, SN<serial>.conf."""

import configparser
import math

import cv2
import numpy as np

from ballsight.camera.matrix_documents import LARGEST
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration

# By the SDK's name: the size of one eye, and the factory file's name.
ZED_MODES = {
    "HD2K": (2208, 1242, "2K"),
    "HD1200": (1920, 1200, "FHD1200"),
    "HD1080": (1920, 1080, "FHD"),
    "HD720": (1280, 720, "HD"),
    "SVGA": (960, 600, "SVGA"),
    "VGA": (672, 376, "VGA"),
}
# Stereolabs' figures for the ZED 2, by picture height. They give none for 2K, so it takes that of 1080p.
USB_ROW_TIME_US = {1242: 25.6, 1080: 25.6, 720: 15.7, 376: 15.6}


class _ZedFile:
    def __init__(self, text: str) -> None:
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string("\n".join(line.strip() for line in text.splitlines()), "the file")
        except configparser.Error as error:
            raise ValueError(f"{' '.join(str(error).split()):.200}: correct that line") from error
        self.sections = {name.strip().upper(): dict(parser[name]) for name in parser.sections()}

    def has(self, section: str, key: str) -> bool:
        return key.lower() in self.sections.get(section, {})

    def number(self, section: str, key: str, default: float | None = None) -> float:
        if not self.has(section, key):
            if default is None:
                raise ValueError(f"[{section}] lacks {key}: fetch the file again from calib.stereolabs.com")
            return default
        text = self.sections[section][key.lower()]
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not abs(value) < LARGEST:
            raise ValueError(f"{key} = {text!r} in [{section}] is not a finite number of a plausible size: correct it")
        return value

    def lens(self, side: str, mode: str) -> np.ndarray:
        camera = f"{side}_CAM_{mode}"
        # The rational model serves every mode and is the better one; the two sets never mix.
        model = f"{side}_DISTO" if f"{side}_DISTO" in self.sections else camera
        if self.has(model, "k4") and not self.has(model, "p1"):
            raise ValueError(f"[{model}] is a fisheye model, which is not supported: use the ZED SDK as the source")
        distortion = [self.number(model, key, 0.0) for key in ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")]
        fx, fy, cx, cy = (self.number(camera, key) for key in ("fx", "fy", "cx", "cy"))
        return make_lens(fx, fy, cx, cy, distortion)


def read_factory_file(text: str, width_px: int, height_px: int) -> Calibration:
    file = _ZedFile(text)
    modes = {
        (width, height): mode
        for width, height, mode in ZED_MODES.values()
        if f"LEFT_CAM_{mode}" in file.sections and file.has("STEREO", f"CV_{mode}")
    }
    if not (mode := modes.get((width_px, height_px))):
        sizes = ", ".join(f"{2 * width}x{height}" for width, height in modes) or "no size"
        raise ValueError(
            f"it has no mode for {2 * width_px}x{height_px} frames, only {sizes}: "
            "use unscaled side-by-side frames, or remove camera.calibration for one camera"
        )
    rotation = np.array([file.number("STEREO", f"{axis}_{mode}") for axis in ("RX", "CV", "RZ")])
    offsets_mm = [file.number("STEREO", f"{axis}_{mode}", file.number("STEREO", axis, 0.0)) for axis in ("TY", "TZ")]
    global_shutter = "LEFT_CAM_FHD1200" in file.sections or mode == "SVGA"
    return Calibration(
        width_px,
        height_px,
        (file.lens("LEFT", mode), file.lens("RIGHT", mode)),
        cv2.Rodrigues(rotation)[0],
        np.array([-file.number("STEREO", "Baseline"), *offsets_mm]) / 1000,
        0.0 if global_shutter else USB_ROW_TIME_US[height_px],
    )
