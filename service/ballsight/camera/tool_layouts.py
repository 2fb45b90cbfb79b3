"""Where OpenCV, ROS and Kalibr each keep a stereo pair's numbers."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ballsight.camera.matrix_documents import LARGEST, Document, numbers_in
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration

MILLIMETRES_FROM = 20.0  # no pair is so many metres wide, nor fewer millimetres
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "pinhole", "none")
_NAMES = {
    "left camera matrix": ("M1", "K1", "cameraMatrix1", "K_LEFT"),
    "right camera matrix": ("M2", "K2", "cameraMatrix2", "K_RIGHT"),
    "left distortion": ("D1", "distCoeffs1", "D_LEFT"),
    "right distortion": ("D2", "distCoeffs2", "D_RIGHT"),
    "rotation": ("R",),
    "translation": ("T",),
}
_TERMS = (4, 5, 8, 12, 14)  # of distortion
_SIZE_NAMES = ("size", "imagesize", "image_size", "resolution")
KNOWN_NAMES = {
    *(name.lower() for names in _NAMES.values() for name in names),
    *(*_SIZE_NAMES, "image_width", "image_height", "distortion_model"),
}
SizePx = tuple[int, int]  # of one eye


def from_documents(documents: Sequence[Document], size_px: SizePx, *, rectified: bool) -> Calibration:
    """With `rectified`, a file that says how its pictures are rectified gives those pictures' lenses."""
    joined = {name: value for document in documents for name, value in document.items()}
    if any(name.startswith(("camera1.", "camera.f", "left.k")) for name in joined):
        raise ValueError("it holds ORB-SLAM's settings, which are not read: give the calibration that they came from")
    if "camera_matrix" in joined and "projection_matrix" in joined:
        return _from_ros(documents, size_px, rectified)
    return _from_kalibr(joined, size_px) if "cam0" in joined else _from_opencv(joined, size_px)


def _find(document: Any, what: str, sizes: tuple[int, ...], *names: str) -> np.ndarray:
    names, keys = names or _NAMES[what], document if isinstance(document, dict) else {}
    name = next((name for name in names if name.lower() in keys), None)
    count = " or ".join(map(str, sizes))
    if not name:
        second = ", or list the tool's second file too" * (what == "rotation")
        raise ValueError(f"it lacks the {what}: add {' or '.join(names)}, with {count} finite numbers{second}")
    found = np.array(numbers_in(keys[name.lower()]))
    if found.size not in sizes or not (np.abs(found) < LARGEST).all():
        raise ValueError(f"{name}, the {what}, must have {count} finite numbers: it is cut short or damaged")
    return found


def _check_size(document: Document, size_px: SizePx) -> None:
    names = ("image_width", "image_height") if "image_width" in document else _SIZE_NAMES
    stated = [number for name in names if name in document for number in numbers_in(document[name])][:2]
    if stated and stated != list(size_px):
        raise ValueError(
            f"it is for eyes of {'x'.join(f'{side:g}' for side in stated)}, and {2 * size_px[0]}x{size_px[1]} frames "
            f"have eyes of {size_px[0]}x{size_px[1]}: "
            "give frames that hold both eyes, and a calibration made at their size"
        )


def _lens(document: Document, matrix: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    models = [str(document[key]).lower() for key in ("distortion_model", "camera_model") if key in document]
    if other := next((model for model in models if model not in _PINHOLE_MODELS), None):
        raise ValueError(f"its model {other!r:.30} is a fisheye's or unknown: calibrate again with a pinhole model")
    if not models and len(distortion) == 4 and distortion.any():
        raise ValueError(
            "four distortion terms are what OpenCV's fisheye model has, which is not supported: "
            "calibrate again with a pinhole model, or if this is one, add a fifth term of 0"
        )
    if matrix[6] and not matrix[2]:
        raise ValueError(
            f"its matrices are transposed, as MATLAB keeps them; the centre is ({matrix[6]:.2f}, {matrix[7]:.2f}): "
            "transpose them and R, or export them with stereoParametersToOpenCV"
        )
    if distortion[12:].any():
        raise ValueError("it has a tilted sensor, which is not supported: calibrate without CALIB_TILTED_MODEL")
    return make_lens(matrix[0], matrix[4], matrix[2], matrix[5], distortion[:12].tolist())


def _rig(size_px: SizePx, lenses: Sequence[np.ndarray], rotation: np.ndarray, translation: np.ndarray) -> Calibration:
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3) or np.linalg.det(rotation) < 0:
        raise ValueError("R is not a rotation: copy it again from the calibration's result")
    scale = 1000 if np.linalg.norm(translation) >= MILLIMETRES_FROM else 1
    return Calibration(*size_px, (lenses[0], lenses[1]), rotation, translation / scale)


def _from_opencv(document: Document, size_px: SizePx) -> Calibration:
    _check_size(document, size_px)
    lenses = [
        _lens(document, _find(document, f"{side} camera matrix", (9,)), _find(document, f"{side} distortion", _TERMS))
        for side in ("left", "right")
    ]
    rotation = _find(document, "rotation", (3, 9))
    rotation = cv2.Rodrigues(rotation)[0] if rotation.size == 3 else rotation.reshape(3, 3)
    return _rig(size_px, lenses, rotation, _find(document, "translation", (3,)))


def _from_kalibr(document: Document, size_px: SizePx) -> Calibration:
    lenses = []
    for name in ("cam0", "cam1"):
        terms = _find(camera := document.get(name), f"lens of {name}", (4, 5, 6), "intrinsics")
        assert isinstance(camera, dict)
        _check_size(camera, size_px)
        (fx, fy, cx, cy), distortion = terms[-4:], _find(camera, f"distortion of {name}", (0, 4), "distortion_coeffs")
        lenses.append(_lens(camera, np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1]), distortion))
    right_from_left = _find(camera, "transform from cam0", (16,), "T_cn_cnm1").reshape(4, 4)
    return _rig(size_px, lenses, right_from_left[:3, :3].copy(), right_from_left[:3, 3])


def _from_ros(documents: Sequence[Document], size_px: SizePx, rectified: bool) -> Calibration:
    """Each eye's file says how it is turned to the rectified axes. Only the right one's projection has a baseline."""
    eyes = [(_find(one, "projection", (12,), "projection_matrix").reshape(3, 4), one) for one in documents]
    eyes.sort(key=lambda eye: -eye[0][0, 3])
    if len(eyes) < 2 or eyes[0][0][0, 3] or not (eyes[1][0][0, 3] and eyes[1][0][0, 0]):
        raise ValueError('ROS keeps each eye in a file of its own: set calibration = ["left.yaml", "right.yaml"]')
    lenses, turns = [], []
    for projection, eye in eyes:
        _check_size(eye, size_px)
        matrix = _find(eye, "camera matrix", (9,), "camera_matrix")
        distortion = _find(eye, "distortion", (0, *_TERMS), "distortion_coefficients")
        lenses.append(
            _lens({}, projection[:, :3].ravel(), np.zeros(0)) if rectified else _lens(eye, matrix, distortion)
        )
        turns.append(np.eye(3) if rectified else _find(eye, "turn", (9,), "rectification_matrix").reshape(3, 3))
    return _rig(size_px, lenses, turns[1].T @ turns[0], turns[1][0] * projection[0, 3] / projection[0, 0])
