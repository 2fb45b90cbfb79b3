"""Measures where the paint really is, across each place at which a pose expects a line."""

import math

import numba
import numpy as np

from ballsight.geometry.court import LINE_M
from ballsight.geometry.lens import pixel_from_ray, ray_from_pixel
from ballsight.geometry.rig import NEAREST_M, Rig
from ballsight.survey.paint_lines import AXIS, ENDS_M, FROM_M, LINES, NEAR_BASELINE, TO_M
from ballsight.survey.ridges import bilinear

# A sample: its line, the ray to the paint's middle (NaN if none was found), and how wide the paint should look.
LINE, RAY_X, RAY_Y, WIDTH_PX = range(4)
SAMPLES_ACROSS = 160  # the picture's width
MAX_SAMPLES = 4000
STEP_PX = 0.5  # across a line
BLUR_PX = 2.0  # lens and sharpening spread the paint this far to each side
MAX_WIDTH_PX = 60.0
MIN_CONTRAST = 6.0  # grey levels over the paler side
GAMMA = 2.2
_PROFILE = 2 * int(2 * MAX_WIDTH_PX / STEP_PX) + 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _ray(
    eye_from_court: np.ndarray, centre_m: np.ndarray, line: int, along_m: float, aside_m: float
) -> tuple[float, float]:
    """To a point of a line, or beside it. NaN if that is behind the eye."""
    x_m, y_m = ENDS_M[line, 0, 0] - centre_m[0], ENDS_M[line, 0, 1] - centre_m[1]
    x_m, y_m = (x_m + aside_m, y_m + along_m) if LINES[line, AXIS] else (x_m + along_m, y_m + aside_m)
    axes, z_m = eye_from_court, -centre_m[2]
    depth_m = axes[2, 0] * x_m + axes[2, 1] * y_m + axes[2, 2] * z_m
    if depth_m < NEAREST_M:
        return math.nan, math.nan
    return (
        (axes[0, 0] * x_m + axes[0, 1] * y_m + axes[0, 2] * z_m) / depth_m,
        (axes[1, 0] * x_m + axes[1, 1] * y_m + axes[1, 2] * z_m) / depth_m,
    )


@numba.njit(cache=True, nogil=True, error_model="numpy")
def sample_lines(
    white: np.ndarray,
    lens: np.ndarray,
    widest_ray: float,
    eye_from_court: np.ndarray,
    centre_m: np.ndarray,
    gate_px: float,
) -> np.ndarray:
    """A sample for each expected place that is in the picture, and clear of other lines."""
    places, count, spacing_px = np.empty((MAX_SAMPLES, 6)), 0, white.shape[1] / SAMPLES_ACROSS
    for line in range(len(LINES)):
        along_m, probe_m = 0.0, LINE_M
        while along_m < LINES[line, TO_M] - LINES[line, FROM_M] and count < MAX_SAMPLES:
            x, y = _ray(eye_from_court, centre_m, line, along_m, 0.0)
            u, v = pixel_from_ray(lens, x, y)
            if not (math.hypot(x, y) < widest_ray and 0 < u < white.shape[1] and 0 < v < white.shape[0]):
                along_m += probe_m
                continue
            next_u, next_v = pixel_from_ray(lens, *_ray(eye_from_court, centre_m, line, along_m + probe_m, 0.0))
            side_u, side_v = pixel_from_ray(lens, *_ray(eye_from_court, centre_m, line, along_m, LINE_M))
            length_px = math.hypot(next_u - u, next_v - v)
            if not length_px > 0:
                break
            nu, nv = (v - next_v) / length_px, (next_u - u) / length_px
            width_px = abs((side_u - u) * nu + (side_v - v) * nv) * (2 if line >= NEAR_BASELINE else 1)
            for column, value in enumerate((float(line), u, v, width_px, nu, nv)):
                places[count, column] = value
            count, along_m = count + 1, along_m + max(probe_m * spacing_px / length_px, 1e-3)

    samples, kept, profile = np.empty((count, 4)), 0, np.empty(_PROFILE)
    for line, u, v, width_px, nu, nv in places[:count]:
        half_px = width_px / 2 + BLUR_PX
        room_px = _room_px(places[:count], line, u, v, nu, nv, spacing_px)
        reach_px = min(gate_px, max(room_px / 2 - half_px, 1.0))
        span_px = reach_px + half_px + 2 * BLUR_PX
        edge_u, edge_v = span_px * abs(nu) + spacing_px * abs(nv), span_px * abs(nv) + spacing_px * abs(nu)
        inside = edge_u < u < white.shape[1] - 2 - edge_u and edge_v < v < white.shape[0] - 2 - edge_v
        if not inside or room_px < half_px + 2 * BLUR_PX or span_px > 2 * MAX_WIDTH_PX:
            continue
        middle, strips = int(span_px / STEP_PX), max(1, int(spacing_px / 2))
        for step in range(-middle, middle + 1):
            at_u, at_v, total = u + step * STEP_PX * nu, v + step * STEP_PX * nv, 0.0
            for strip in range(-strips, strips + 1):
                total += bilinear(white, at_u - strip * nv, at_v + strip * nu)
            profile[middle + step] = total / (2 * strips + 1)
        off_px = _paint_middle(profile[: 2 * middle + 1], half_px, reach_px)
        samples[kept, RAY_X], samples[kept, RAY_Y] = ray_from_pixel(lens, u + off_px * nu, v + off_px * nv)
        samples[kept, LINE], samples[kept, WIDTH_PX] = line, width_px
        kept += 1
    return samples[:kept]


def at_middle_row(samples: np.ndarray, rig: Rig, eye: int) -> np.ndarray:
    """As a global shutter would have seen them. A moving base shears the lines, and not alike in the two eyes."""
    if not rig.motion:
        return samples
    rays, (velocity_m_s, turn_rad_s) = np.insert(samples[:, [RAY_X, RAY_Y]], 2, 1, axis=1), rig.rates(eye)
    delays_s = np.array([rig.row_delay_s(pixel_from_ray(rig.lenses[eye], x, y)[1]) for x, y, _ in rays.tolist()])
    per_depth_m = -rays @ rig.eye_from_court[eye][:, 2] / max(rig.centres_m[eye][2], NEAREST_M)  # on the ground
    rays += delays_s[:, None] * (np.outer(per_depth_m, velocity_m_s) + np.cross(turn_rad_s, rays))
    steadied = samples.copy()
    steadied[:, [RAY_X, RAY_Y]] = rays[:, :2] / rays[:, 2:]
    return steadied


@numba.njit(cache=True, nogil=True)
def _room_px(places: np.ndarray, line: float, u: float, v: float, nu: float, nv: float, spacing_px: float) -> float:
    """How far it is across this line to the paint of another."""
    room_px = math.inf
    for other in places:
        du, dv = other[1] - u, other[2] - v
        if other[0] != line and abs(du * nv - dv * nu) < spacing_px + other[3] / 2:
            room_px = min(room_px, abs(du * nu + dv * nv) - other[3] / 2)
    return room_px


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _paint_middle(profile: np.ndarray, half_px: float, reach_px: float) -> float:
    """From the profile's middle: the centroid, in linear light, of its palest stripe. NaN if there is none."""
    middle, half, reach = len(profile) // 2, round(half_px / STEP_PX), int(reach_px / STEP_PX)
    core, side = max(0, half - round(BLUR_PX / STEP_PX)), round(BLUR_PX / STEP_PX)
    best, contrast = -1, MIN_CONTRAST
    for at in range(middle - reach, middle + reach + 1):
        paler_side = max(profile[at - half - side // 2], profile[at + half + side // 2])
        own = profile[at - core : at + core + 1].mean() - paler_side
        if own > contrast:
            best, contrast = at, own
    if best < 0:
        return math.nan
    for index in range(len(profile)):
        profile[index] **= GAMMA
    centre = float(best)
    for _ in range(3):
        at = min(max(round(centre), half + side), len(profile) - 1 - half - side)
        before, after = (
            profile[at - half - side : at - half + 1].mean(),
            profile[at + half : at + half + side + 1].mean(),
        )
        mass = moment = 0.0
        for index in range(at - half - 1, at + half + 2):
            # The surface may change its colour under the paint.
            surface = before + (after - before) * min(max((index - centre) / side + 0.5, 0.0), 1.0)
            light = (profile[index] - surface) * min(max(half + 0.5 - abs(index - centre), 0.0), 1.0)
            mass, moment = mass + light, moment + light * index
        centre = moment / mass
        if not (mass > 0 and abs(centre - best) < half):
            return math.nan
    return (centre - middle) * STEP_PX
