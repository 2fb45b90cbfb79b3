"""Reads a stereo calibration, whichever tool wrote it, and checks it against the frames."""

import logging
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ballsight.camera.factory_file import read_factory_file
from ballsight.camera.matrix_documents import read_archive, read_document
from ballsight.camera.tool_layouts import KNOWN_NAMES, from_documents
from ballsight.common.errors import InputError
from ballsight.common.files import read_text
from ballsight.geometry.lens import CX, CY, FX, FY, make_lens
from ballsight.geometry.optics import USUAL_BASELINE_M, Calibration

log = logging.getLogger(__name__)

BASELINE_RANGE_M = (0.02, 3.0)


def load_calibration(paths: Sequence[Path], width_px: int, height_px: int, *, rectified: bool = False) -> Calibration:
    """For side-by-side frames of this whole size. If they are `rectified`, the files may be for the raw ones."""
    texts = {path: read_text(path, "calibration") for path in paths if not zipfile.is_zipfile(path)}
    try:
        if width_px % 2:
            raise ValueError(f"a {width_px}x{height_px} frame cannot be two eyes side by side: check the source")
        if re.search(r"^[^\S\n]*\[\s*(left_cam|right_cam|stereo)", texts.get(paths[0], ""), re.I | re.M):
            calibration = read_factory_file(texts[paths[0]], width_px // 2, height_px)
        else:
            documents = [read_document(texts[one]) if one in texts else read_archive(one, KNOWN_NAMES) for one in paths]
            calibration = from_documents(documents, (width_px // 2, height_px), rectified=rectified)
        _check(calibration)
    except ValueError as error:
        raise InputError(f"calibration {' and '.join(map(str, paths))}: {error}") from error
    serial = re.match(r"SN(\d{1,9})(?!\d)", paths[0].name, re.I)
    return replace(_rectified(calibration) if rectified else calibration, serial=int(serial[1]) if serial else None)


def _rectified(raw: Calibration) -> Calibration:
    """As OpenCV rectifies a pair, with no black border."""
    (left, right), translation_m = raw.lenses, raw.translation_m
    if not (left[4:].any() or right[4:].any() or translation_m[1:].any() or (raw.right_from_left - np.eye(3)).any()):
        return replace(raw, rectified=True)
    one, other = (
        (np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(terms)) for fx, fy, cx, cy, *terms in raw.lenses
    )
    size_px = raw.width_px, raw.height_px
    *_, projection, _, _, _ = cv2.stereoRectify(
        *one, *other, size_px, raw.right_from_left, translation_m[:, None], alpha=0
    )
    (fx, _, cx, shift), (_, fy, cy, _), _ = projection.tolist()
    lens, translation_m = make_lens(fx, fy, cx, cy), np.array([shift / fx, 0, 0])
    return replace(raw, lenses=(lens, lens), right_from_left=np.eye(3), translation_m=translation_m, rectified=True)


def _check(calibration: Calibration) -> None:
    width_px, height_px = calibration.width_px, calibration.height_px
    for lens in calibration.lenses:
        if min(lens[FX], lens[FY]) <= 0:
            raise ValueError("a focal length is not positive: calibrate again, or fetch the factory file again")
        if max(abs(lens[CX] / width_px - 0.5), abs(lens[CY] / height_px - 0.5)) > 0.12:
            raise ValueError(
                f"its centre ({lens[CX]:.0f}, {lens[CY]:.0f}) does not suit {2 * width_px}x{height_px} frames: "
                "give frames that hold both eyes, and a calibration made at their size"
            )
    baseline_m = np.linalg.norm(calibration.translation_m)
    if not BASELINE_RANGE_M[0] <= baseline_m <= BASELINE_RANGE_M[1]:
        raise ValueError(
            f"a baseline of {baseline_m:.4g} m is outside the limit of "
            f"{BASELINE_RANGE_M[0]} to {BASELINE_RANGE_M[1]:g} m: "
            "give T in metres or millimetres, not in centimetres or squares of the board; "
            "or if the cameras are that far apart, give the second as one of other_cameras"
        )
    if baseline_m > USUAL_BASELINE_M:
        log.warning(
            "the calibration puts the eyes %.3g m apart: if they are not, its T is in squares of the board, "
            "and must be multiplied by a square's side in metres",
            baseline_m,
        )
    if calibration.translation_m[0] > -0.7 * baseline_m:
        raise ValueError("the right eye is not to the right of the left: T must be about (-baseline, 0, 0)")
