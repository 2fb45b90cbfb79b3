"""Height and tilt from a bouncing ball: it falls straight down, and turns where the ground is."""

import itertools
import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ballsight.app.searches import plan_search
from ballsight.camera.source import Source
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.detect.perception import ImagePerception, Perception
from ballsight.detect.stereo import StereoDetector
from ballsight.flight.model import AIR_PER_M, GRAVITY_M_S2, make_physics
from ballsight.geometry.frame import Detection, Frame
from ballsight.geometry.optics import Calibration
from ballsight.geometry.pairing import pair_up
from ballsight.geometry.rig import Rig
from ballsight.survey.findings import Fit
from ballsight.tools.calibrate.pose_fit import MAX_MISFIT_PX, accept, measure_misses, rig_at, solve

log = logging.getLogger(__name__)

MIN_BOUNCES, MAX_BOUNCES = 3, 12
SPAN_S, MIN_SIDE, MIN_SPEED_M_S = 0.2, 4, 1.5
MIN_CONFIDENCE = 0.5
SIGMA_PX = 0.3  # its errors are shared by many frames, so they average out less than the misfit suggests
_REMEDY = "bounce one ball 2 to 6 m away, near and far, left and right, and let it rise freely each time"


class Sample(NamedTuple):
    t_s: float
    place_m: np.ndarray
    pair: tuple[Detection, Detection]


def _samples(frames: Iterable[Frame], perception: Perception, rig: Rig, diameter_m: float) -> list[Sample]:
    samples, t_first_ns = [], None
    for frame in frames:
        t_first_ns = frame.t_capture_ns if t_first_ns is None else t_first_ns
        perception.inspect(frame)
        if perception.take(rig) is None:
            continue
        pairs = pair_up(rig, diameter_m, perception.detect([]) + perception.explore([], hurry=False))
        perception.settle([], rig)
        if pairs and min(one.confidence for one in pairs[0]) > MIN_CONFIDENCE:
            samples.append(Sample((frame.t_capture_ns - t_first_ns) / 1e9, rig.triangulate(*pairs[0]), pairs[0]))
    return samples


def _bounces(samples: list[Sample]) -> list[tuple[list[Sample], np.ndarray]]:
    """Each with its samples, and a first guess at its instant, x, y, and velocities before and after."""
    found = []
    for lowest in samples:
        near = [one for one in samples if abs(one.t_s - lowest.t_s) < SPAN_S]
        sides = [[one for one in near if sign * (one.t_s - lowest.t_s) > 0] for sign in (-1, 1)]
        if min(map(len, sides)) < MIN_SIDE or min(one.place_m[2] for one in near) < lowest.place_m[2]:
            continue
        lines = [
            np.polyfit([one.t_s - lowest.t_s for one in side], [one.place_m for one in side], 1)[0] for side in sides
        ]
        if lines[0][2] < -MIN_SPEED_M_S and lines[1][2] > MIN_SPEED_M_S / 2:
            near.remove(lowest)  # it may be on either side, or squashed
            found.append((near, np.array([lowest.t_s, *lowest.place_m[:2], *lines[0], *lines[1], lowest.place_m[2]])))
    return found


def _fit(calibration: Calibration, rig: Rig, start: np.ndarray, bounces: list, settings: Settings) -> Fit:
    seen = [(index, s.t_s, one) for index, (near, _) in enumerate(bounces) for s in near for one in s.pair]
    which, eyes, pixels = (np.array(c) for c in zip(*((n, one.eye, one[1:3]) for n, _, one in seen), strict=True))
    times_s = np.array([t_s + rig.row_delay_s(one.v_px) for _, t_s, one in seen])
    misses, radius_m = measure_misses(calibration, eyes, pixels), settings.ball.diameter_m / 2
    drag_per_m, guesses = (
        make_physics(settings)[AIR_PER_M] * settings.ball.drag_coefficient,
        np.array([b[1] for b in bounces]),
    )

    def pose_of(unknowns: np.ndarray) -> np.ndarray:
        return np.array([*start[:2], unknowns[0], start[3], *unknowns[1:3]])

    def all_misses(unknowns: np.ndarray) -> np.ndarray:
        own = unknowns[3:].reshape(len(bounces), -1)[which]
        elapsed_s = (times_s - own[:, 0])[:, None]
        velocity = np.where(elapsed_s < 0, own[:, 3:6], own[:, 6:9])
        typical = velocity - (0, 0, GRAVITY_M_S2 / 3) * elapsed_s
        pull = -drag_per_m * np.linalg.norm(typical, axis=1, keepdims=True) * typical - (0, 0, GRAVITY_M_S2)
        contact_m = np.column_stack([own[:, 1:3], np.full(len(own), radius_m)])
        return misses(pose_of(unknowns), contact_m + elapsed_s * (velocity + elapsed_s * pull / 2))

    first = np.array([start[2] - np.median(guesses[:, -1]), *start[4:], *guesses[:, :-1].ravel()])
    unknowns, sigmas, misfit_px = solve(all_misses, first, SIGMA_PX)
    return Fit(pose_of(unknowns), np.array([0, 0, sigmas[0], 0, *sigmas[1:3]]), misfit_px)


def watch_bounces(source: Source, settings: Settings, device: str, duration_s: float) -> Fit:
    """The settings hold a rough pose, whose x, y and yaw are kept."""
    camera, calibration = settings.camera, source.calibration
    assert calibration
    if not camera.position:
        raise InputError("bounces give only height and tilt: first set camera.position and yaw_deg from a tape measure")
    start = np.array([*camera.position, camera.yaw_deg, camera.pitch_deg, camera.roll_deg])
    rig, plan = rig_at(calibration, start), plan_search(settings, device, None)
    perception = ImagePerception(StereoDetector(plan.make, rig, settings.ball.diameter_m))
    if source.real_time:
        log.info("bounce a ball near and far, left and right, for %g s", duration_s)
    frames = itertools.islice(source.frames(), round(duration_s * source.fps))
    bounces = _bounces(_samples(frames, perception, rig, settings.ball.diameter_m))
    # One that a hand cut short, or that was on something else, would bend the whole fit.
    bounces = [one for one in bounces if _fit(calibration, rig, start, [one], settings).misfit_px < MAX_MISFIT_PX / 3]
    if len(bounces) < MIN_BOUNCES:
        raise InputError(f"{len(bounces)} clean bounces were seen, and {MIN_BOUNCES} are needed: {_REMEDY}")
    fit = _fit(calibration, rig, start, bounces[:: -(-len(bounces) // MAX_BOUNCES)], settings)
    if fit.misfit_px > MAX_MISFIT_PX / 3:
        raise InputError(f"the fit is poor: the bounces are {fit.misfit_px:.1f} px off any one level ground: {_REMEDY}")
    return accept(fit, _REMEDY)
