"""Centres far balls with a small network. A few pixels say too little for a fit, if the opponent moves behind them."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ballsight.detect.history import History
from ballsight.detect.model_file import INPUTS, shipped_model
from ballsight.detect.runtime import open_any
from ballsight.geometry.frame import Detection

PATCH_PX = 16
MIDDLE_PX = (PATCH_PX - 1) / 2
MAX_DIAMETER_PX = 7.0  # a larger ball and its streak leave the patch no background
UNDRAWN_PX = 0.02  # the error that its training cannot show, since a real picture differs from any drawing
# A patch's placing alone tells the centre to 0.7 px. If the network knows little more than that, it sees no ball there.
NO_BALL_SIGMA_PX = 0.55
INPUT = "patches"  # uint8 (patches, 4, 16, 16, 3): the detector's four images, BGR, from an even row and column
OUTPUT = "centres"  # float32 (patches, 3): u and v from the patch's middle, and the scale of their error
FREEDOM = 5.0  # that error follows Student's t, since now and then one is wild
SIGMA_PER_SCALE = math.sqrt(FREEDOM / (FREEDOM - 2))


@cache
def _session() -> Any:
    return open_any(shipped_model("far-centres"), "cpu")


def patch_corner_px(place_px: float) -> int:
    """Along one axis. It is even, as the grid on which video keeps colour is."""
    return 2 * round((place_px - MIDDLE_PX) / 2)


def centre_far_balls(history: History, found: Sequence[Detection]) -> dict[Detection, Detection]:
    """The sharper twin of each one that is small enough, and clear of the picture's edge."""
    corners_px = {}
    for one in found:
        left_px, top_px = patch_corner_px(one.u_px), patch_corner_px(one.v_px)
        inside = 0 <= left_px <= history.eye_width_px - PATCH_PX and 0 <= top_px <= len(history.frame) - PATCH_PX
        if inside and one.diameter_px <= MAX_DIAMETER_PX:
            corners_px[one] = left_px, top_px
    if not corners_px:
        return {}
    patches = np.empty((len(corners_px), len(INPUTS), PATCH_PX, PATCH_PX, 3), np.uint8)
    for index, (one, (left_px, top_px)) in enumerate(corners_px.items()):
        first_px = left_px + one.eye * history.eye_width_px
        history.fill(box := np.s_[top_px : top_px + PATCH_PX, first_px : first_px + PATCH_PX])
        for age, image in enumerate(history.images):
            patches[index, age] = image[box]
    centres, sharper = _session().run([OUTPUT], {INPUT: patches})[0].tolist(), {}
    for (one, (left_px, top_px)), (u_px, v_px, scale_px) in zip(corners_px.items(), centres, strict=True):
        u_px, v_px = left_px + MIDDLE_PX + u_px, top_px + MIDDLE_PX + v_px
        sharper[one] = one._replace(u_px=u_px, v_px=v_px, sigma_px=math.hypot(SIGMA_PER_SCALE * scale_px, UNDRAWN_PX))
    return sharper
