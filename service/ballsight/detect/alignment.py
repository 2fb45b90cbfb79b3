"""Undoes a moving base's motion in earlier frames, taking the scene for the ground and a far wall around it."""

from collections import deque
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from ballsight.detect.history import History, Region
from ballsight.geometry.frame import LEFT, RIGHT
from ballsight.geometry.lens import pixel_from_ray, ray_from_pixel
from ballsight.geometry.rig import Rig

BLOCK_PX = 16  # each is moved by whole pixels, since resampling is slow and blurs
UNSEEN = 2**40  # stands for the offset of a block that was out of sight
FAR_M = 25.0  # to the wall: about the far fence
MAX_SHIFT_PX = 1e4  # beyond any picture; it also rules out NaN, where the lens model does not reach
# A slow background cannot be kept, so a key frame that is once to twice this old stands in for it. In less time, a ball
# that comes straight at the camera would not have left its own place.
KEY_FRAME_S = 0.12
SAMPLED = 8  # every so many blocks each way show whether the base has moved
STILL_PX = 1.5  # since the key frame; less is the poses' own noise
_Past = tuple[np.ndarray, np.ndarray, np.ndarray]  # a frame, and its eyes' axes and centres


class Alignment:
    def __init__(self, rig: Rig) -> None:
        self._lenses = np.stack(rig.lenses)
        self._rays = np.stack([_block_rays(lens, rig.height_px, rig.width_px) for lens in rig.lenses])
        self._few_rays = self._rays[LEFT, SAMPLED // 2 :: SAMPLED, SAMPLED // 2 :: SAMPLED].copy()
        self._past: deque[_Past] = deque(maxlen=2)
        self._keys: deque[_Past] = deque(maxlen=2)
        self._t_key_ns, self.is_moving = 0, False
        self._images = list(np.full((3, rig.height_px, 2 * rig.width_px, 3), 0, np.uint8))

    def restart(self) -> None:
        self._past.clear()
        self._keys.clear()
        self.is_moving = False

    def apply(self, history: History, rig: Rig, t_ns: int) -> None:
        """Call it once the history has the frame that `rig` took."""
        now = (rig.eye_from_court, rig.centres_m)
        pasts = [self._keys[0], self._past[0], self._past[-1]] if self._past else []
        poses = [part[LEFT] for part in (*now, *pasts[0][1:])] if pasts else []
        moved_px = np.abs(_shifts(self._few_rays, self._lenses[LEFT], *poses)).sum(axis=-1).mean() if poses else 0.0
        was_moving, self.is_moving = self.is_moving, bool(moved_px > STILL_PX)
        if self.is_moving or was_moving:  # the last aligned images start the slow background
            fills = [partial(self._fill, history.frame, now, *one) for one in zip(pasts, self._images, strict=True)]
            history.replace_past(self._images, fills)
        self._past.append((history.frame, *now))
        if not self._keys or t_ns - self._t_key_ns >= KEY_FRAME_S * 1e9:
            self._keys.append(self._past[-1])
            self._t_key_ns = t_ns

    def _fill(self, new: np.ndarray, now: tuple[np.ndarray, ...], past: _Past, moved: np.ndarray, box: Region) -> None:
        width_px, (rows, columns), (old, old_axes, old_at_m) = new.shape[1] // 2, box, past
        for eye in {columns.start // width_px, (columns.stop - 1) // width_px} & {LEFT, RIGHT}:
            top, left = rows.start // BLOCK_PX, max(0, columns.start - eye * width_px) // BLOCK_PX
            blocks = np.s_[top : -(-rows.stop // BLOCK_PX), left : -(-(columns.stop - eye * width_px) // BLOCK_PX)]
            rays = np.ascontiguousarray(self._rays[eye][blocks])
            shifts_px = _shifts(rays, self._lenses[eye], now[0][eye], now[1][eye], old_axes[eye], old_at_m[eye])
            _move_blocks(old, new, shifts_px, moved, eye, top, left)


@numba.njit(cache=True, nogil=True)
def _block_rays(lens: np.ndarray, height_px: int, width_px: int) -> np.ndarray:
    """Of each block's middle: the ray, and the pixel."""
    rays = np.empty((-(-height_px // BLOCK_PX), -(-width_px // BLOCK_PX), 4))
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            u_px, v_px = (column + 0.5) * BLOCK_PX - 0.5, (row + 0.5) * BLOCK_PX - 0.5
            for index, value in enumerate((*ray_from_pixel(lens, u_px, v_px), u_px, v_px)):
                rays[row, column, index] = value
    return rays


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _shifts(
    rays: np.ndarray, lens: np.ndarray, axes: np.ndarray, at_m: np.ndarray, old_axes: np.ndarray, old_at_m: np.ndarray
) -> np.ndarray:
    """For each of these blocks of one eye, where the earlier frame has it, less where it is now."""
    shifts_px, turn, step = np.zeros((len(rays), rays.shape[1], 2), np.int32), np.zeros((3, 3)), np.zeros(3)
    for i, j in np.ndindex(3, 3):
        step[i] += old_axes[i, j] * (at_m[j] - old_at_m[j])
        for k in range(3):
            turn[i, j] += old_axes[i, k] * axes[j, k]
    for row, column in np.ndindex(len(rays), rays.shape[1]):
        x, y = rays[row, column, 0], rays[row, column, 1]
        nearness = max(1 / FAR_M, -(x * axes[0, 2] + y * axes[1, 2] + axes[2, 2]) / at_m[2])
        depth = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] + nearness * step[2]
        u_px, v_px = pixel_from_ray(
            lens,
            (turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] + nearness * step[0]) / depth,
            (turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] + nearness * step[1]) / depth,
        )
        du_px, dv_px = u_px - rays[row, column, 2], v_px - rays[row, column, 3]
        if abs(du_px) + abs(dv_px) < MAX_SHIFT_PX:
            shifts_px[row, column, 0], shifts_px[row, column, 1] = round(du_px), round(dv_px)
    return shifts_px


@numba.njit(cache=True, nogil=True)
def _move_blocks(
    old: np.ndarray, new: np.ndarray, shifts_px: np.ndarray, moved: np.ndarray, eye: int, first_row: int, first: int
) -> None:
    """What was out of sight in `old` is taken from `new`. Row by row, since memory is quick only in order."""
    height_px, width_px, columns = old.shape[0], old.shape[1] // 2, shifts_px.shape[1]
    starts, offsets = np.empty(columns, np.int64), np.empty(columns, np.int64)
    for row in range(len(shifts_px)):
        top = min((first_row + row) * BLOCK_PX, height_px - BLOCK_PX)
        for block in range(columns):
            left = min((first + block) * BLOCK_PX, width_px - BLOCK_PX)
            du, dv = shifts_px[row, block, 0], shifts_px[row, block, 1]
            seen = 0 <= left + du <= width_px - BLOCK_PX and 0 <= top + dv <= height_px - BLOCK_PX
            starts[block] = 3 * (eye * width_px + left)
            offsets[block] = 3 * (2 * width_px * dv + du) if seen else UNSEEN
        for y in range(top, top + BLOCK_PX):
            for block in range(columns):
                start = 6 * width_px * y + starts[block]
                source = new.ctypes.data if offsets[block] == UNSEEN else old.ctypes.data + np.uint64(offsets[block])
                _copy_row(moved.ctypes.data + np.uint64(start), source + np.uint64(start))  # type: ignore[call-arg]


@intrinsic
def _copy_row(context: Any, target: Any, source: Any) -> Any:
    """One row of a block, between two addresses, as two wide moves. A loop over its bytes is three times slower."""

    def emit(context: Any, builder: Any, signature: Any, addresses: Any) -> None:
        into, out_of = (builder.inttoptr(address, cgutils.voidptr_t) for address in addresses)
        cgutils.raw_memcpy(builder, into, out_of, cgutils.intp_t(3 * BLOCK_PX), 1)

    return numba.void(target, source), emit
