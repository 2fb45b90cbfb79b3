"""How long a frame takes from its exposure to the computer."""

import logging
from typing import NamedTuple

from ballsight.config.settings import CameraSettings

log = logging.getLogger(__name__)

# Stereolabs' range for its USB models, in milliseconds, by frames a second.
USB_ZED_MS = {15: (133, 200), 30: (66, 100), 60: (30, 45), 100: (20, 30)}
NETWORK_MS = 70, 250  # a guess: such cameras compress each frame first
OTHER_FRAMES, OTHER_SIGMA_FRAMES = 2.25, 1.0  # no figure is published


class Delay(NamedTuple):
    ns: int = 0
    sigma_ns: int = 0
    basis: str | None = None  # `assumed` or `measured`; None where there is no camera


def capture_delay(camera: CameraSettings, fps: float, usual_ms: tuple[float, float] | None = None) -> Delay:
    """`usual_ms` is the range for this kind of camera, if one is known."""
    other_mode = camera.capture_delay_fps not in (None, round(fps))
    if other_mode:
        log.warning("the delay was measured at %d fps, and this is %.0f: assuming one", camera.capture_delay_fps, fps)
    if camera.capture_delay_ms is not None and not other_mode:
        delay_ms, sigma_ms, basis = camera.capture_delay_ms, camera.capture_delay_sigma_ms, "measured"
    elif usual_ms:
        low_ms, high_ms = usual_ms
        delay_ms, sigma_ms, basis = (low_ms + high_ms) / 2, (high_ms - low_ms) / 3, "assumed"
    else:
        delay_ms, sigma_ms, basis = 1e3 * OTHER_FRAMES / fps, 1e3 * OTHER_SIGMA_FRAMES / fps, "assumed"
    return Delay(round(delay_ms * 1e6), round(sigma_ms * 1e6), basis)
