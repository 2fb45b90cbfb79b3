"""How a ball looks: a shaded, blurred ellipse, mixed with the background in linear light.

Brightness and colour are separate measurements, since video keeps colour only for every second pixel of every second
row, more blurred, and at a place that differs from camera to camera.
"""

import math

import numba
import numpy as np

from ballsight.detect.recolouring import YCC_FROM_BGR

# The parameters. A streak, or a wide lens's edge, stretches the ball along the axes or the diagonals. A streak and a
# ball behind the net are not opaque. Its colour is in linear light, where white is 1.
U_PX, V_PX, RADIUS_PX, STRETCH, SHEAR, OPACITY, BLUE, GREEN, RED = range(9)
# These belong to the light and the camera, so all balls share them. Shading is the change of light over one radius.
SHADING_U, SHADING_V, BLUR_PX, COLOUR_BLUR_PX, COLOUR_U_PX, COLOUR_V_PX = range(9, 15)
SHARED, PARAMETERS = slice(SHADING_U, None), 15
# The rows of a table of samples, which has a column for each measurement. The weights turn BGR into what was measured.
X_PX, Y_PX, IS_COLOUR, SEEN, VARIANCE, BEHIND, WEIGHTS, SAMPLE_SIZE = 0, 1, 2, 3, 4, 5, 8, 11

EDGE_PX, EDGE_RADII = 2.2, 0.25  # samples reach this far beyond the outline
FULL_RADIUS_PX = 7.0  # a larger ball is sampled more sparsely
SLOPE_NOISE_PX = 0.1  # the background is misplaced by this much, as leaves move and patches are aligned
CODEC_NOISE = 2.3  # grey levels: compression smooths a still background, and rings around the ball
# The model is not the truth: its outline is off by this much in brightness and in colour, its shading by this share.
OUTLINE_PX, COLOUR_OUTLINE_PX, MOTTLE = 0.02, 0.06, 0.02
ROBUST_VARIANCES = 8.0  # a residual counts half at this square: it may be the net's cord, or a player
BLACK = 4e-4  # of linear light; it keeps the slope of the square root finite

fast = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)


@fast
def squeezed(ball: np.ndarray, du_px: float, dv_px: float) -> tuple[float, float]:
    """An offset from the centre, in axes in which the ball is round."""
    return du_px * (1 - ball[STRETCH]) - dv_px * ball[SHEAR], dv_px * (1 + ball[STRETCH]) - du_px * ball[SHEAR]


@fast
def elongation(ball: np.ndarray) -> float:
    """The longer half axis, in radii."""
    return 1 / (1 - math.hypot(ball[STRETCH], ball[SHEAR]))


@fast
def sample(
    frame: np.ndarray, behind: np.ndarray, slopes: np.ndarray, noise: tuple[float, float], ball: np.ndarray
) -> np.ndarray:
    """The pixels on and just around `ball`. `noise` has the variances of brightness and of colour."""
    rim_px, stride = (1 + EDGE_RADII) * ball[RADIUS_PX] + EDGE_PX, 1 + int(ball[RADIUS_PX] / FULL_RADIUS_PX)
    reach_px, count = rim_px * elongation(ball), 0
    samples = np.empty((SAMPLE_SIZE, 3 * (int(2 * reach_px / stride) + 3) ** 2), np.float32)
    top, left = (max(0, int(ball[V_PX] - reach_px) // 2 * 2), max(0, int(ball[U_PX] - reach_px) // 2 * 2))
    for y in range(top, min(frame.shape[0], int(ball[V_PX] + reach_px) + 1), stride):
        for x in range(left, min(frame.shape[1], int(ball[U_PX] + reach_px) + 1), stride):
            across, down = squeezed(ball, x - ball[U_PX], y - ball[V_PX])
            if across**2 + down**2 > rim_px**2:
                continue
            for plane in range(1 if x % 2 or y % 2 else 3):
                seen = 0.0
                for channel in range(3):
                    seen += YCC_FROM_BGR[plane, channel] * frame[y, x, channel]
                    samples[BEHIND + channel, count] = (behind[y, x, channel] / 255) ** 2
                    samples[WEIGHTS + channel, count] = 255 * YCC_FROM_BGR[plane, channel]
                variance = CODEC_NOISE**2 + (noise[1] if plane else noise[0] + SLOPE_NOISE_PX**2 * slopes[y, x])
                samples[X_PX, count], samples[Y_PX, count], samples[IS_COLOUR, count] = x, y, plane > 0
                samples[SEEN, count], samples[VARIANCE, count], count = seen, variance, count + 1
    return samples[:, :count].copy()


@fast
def linearise(samples: np.ndarray, ball: np.ndarray, slopes: np.ndarray) -> float:
    """Fills `slopes` with a row for each parameter and then one of residuals, all in robust standard deviations.

    Returns the mean square of the residuals along the outline, which is where they move the centre.
    """
    radius_px, opacity, stretch, shear = ball[RADIUS_PX], ball[OPACITY], ball[STRETCH], ball[SHEAR]
    # Blur mixes the two sides of a small ball, which evens out its shading.
    sharpness, misfit, leverage = radius_px**2 / (radius_px**2 + 4 * ball[BLUR_PX] ** 2), 0.0, 1e-12
    for index in range(samples.shape[1]):
        colour = samples[IS_COLOUR, index]
        du_px = samples[X_PX, index] - ball[U_PX] - colour * ball[COLOUR_U_PX]
        dv_px = samples[Y_PX, index] - ball[V_PX] - colour * ball[COLOUR_V_PX]
        blur_px = ball[COLOUR_BLUR_PX] if colour else ball[BLUR_PX]
        across, down = squeezed(ball, du_px, dv_px)
        distance_px = math.sqrt(across**2 + down**2 + 0.05)
        inside = (radius_px - distance_px) / blur_px
        cover = 1 / (1 + math.exp(-1.7 * inside))  # as a Gaussian blurs an edge
        per_px = sharpness / max(radius_px, sharpness * distance_px)
        shade = 1 + (ball[SHADING_U] * du_px + ball[SHADING_V] * dv_px) * per_px
        level = by_cover = by_shade = 0.0
        for channel in range(3):
            behind, own = samples[BEHIND + channel, index], ball[BLUE + channel]
            root = math.sqrt(max(behind + opacity * cover * (own * shade - behind), 0.0) + BLACK)
            by_light = samples[WEIGHTS + channel, index] / (2 * root)
            level += samples[WEIGHTS + channel, index] * root
            by_cover += by_light * (own * shade - behind)
            by_shade += by_light * opacity * cover * own
            slopes[BLUE + channel, index] = by_light * opacity * cover * shade
        by_radius, residual = by_cover * opacity * 1.7 * cover * (1 - cover) / blur_px, samples[SEEN, index] - level
        variance = samples[VARIANCE, index] + (MOTTLE * by_shade) ** 2
        variance += ((COLOUR_OUTLINE_PX if colour else OUTLINE_PX) * by_radius) ** 2
        misfit += by_radius**2 / variance * min(residual**2 / variance, 3 * ROBUST_VARIANCES)
        leverage += by_radius**2 / variance
        weight = 1 / math.sqrt(variance + residual**2 / ROBUST_VARIANCES)
        by_radius, by_shade = weight * by_radius, weight * by_shade * per_px
        across, down = by_radius * across / distance_px, by_radius * down / distance_px
        by_u = across * (1 - stretch) - down * shear - by_shade * ball[SHADING_U]
        by_v = down * (1 + stretch) - across * shear - by_shade * ball[SHADING_V]
        slopes[U_PX, index], slopes[COLOUR_U_PX, index] = by_u, colour * by_u
        slopes[V_PX, index], slopes[COLOUR_V_PX, index] = by_v, colour * by_v
        slopes[RADIUS_PX, index], slopes[OPACITY, index] = by_radius, weight * by_cover * cover
        slopes[STRETCH, index], slopes[SHEAR, index] = across * du_px - down * dv_px, across * dv_px + down * du_px
        slopes[SHADING_U, index], slopes[SHADING_V, index] = by_shade * du_px, by_shade * dv_px
        slopes[BLUR_PX, index] = -by_radius * inside * (1 - colour)
        slopes[COLOUR_BLUR_PX, index], slopes[PARAMETERS, index] = -by_radius * inside * colour, weight * residual
        for channel in range(3):
            slopes[BLUE + channel, index] *= weight
    return misfit / leverage
