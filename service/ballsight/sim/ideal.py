"""Tracks a rally from noisy true centres, with no pixels: the filter alone, and quick."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ballsight.config.settings import Settings
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.rig import Rig
from ballsight.sim.filming import locate
from ballsight.sim.physics import RADIUS_M
from ballsight.sim.rally import Rally
from ballsight.track.in_court import CourtTracker
from ballsight.track.ledger import Ledger
from ballsight_proto import BallState

FPS = 60
SIGMA_PX, SHARED_SIGMA_PX = 0.045, 0.07  # what centring achieves on compressed video


def detections_of(rally: Rally, rig: Rig) -> Iterator[list[Detection]]:
    rng = np.random.default_rng(rally.seed)
    for index in range(math.ceil(rally.duration_s * FPS)):
        detections = []
        for ball in rally.shots + rally.strays:
            shared_px = rng.normal(0, SHARED_SIGMA_PX, 2)
            for eye in (LEFT, RIGHT):
                if ball in rally.visible(eye, index / FPS) and (seen := locate(rig, eye, ball, index / FPS)):
                    du_px, dv_px = (shared_px + rng.normal(0, SIGMA_PX, 2)).tolist()
                    u_px, v_px = seen.u_px + du_px - eye * rally.disparity_offset_px, seen.v_px + dv_px
                    diameter_px = 2 * RADIUS_M * rig.focal_px / seen.depth_m
                    detections.append(Detection(eye, u_px, v_px, diameter_px, 0.9, "yolobr", SIGMA_PX))
        yield detections


def track_ideally(
    rally: Rally,
    rig: Rig,
    settings: Settings,
    seen: Iterable[list[Detection]] = (),
    on_message: Callable[[], None] = lambda: None,
) -> Iterator[BallState]:
    tracker = CourtTracker(ledger := Ledger(), settings)
    for index, detections in enumerate(seen or detections_of(rally, rig)):
        ledger.advance(t_ns := round(index * 1e9 / FPS))
        tracker.predict(view := Viewpoint(t_ns, rig))
        tracker.update(view, detections, lambda _: None)
        ball_in_play, others = tracker.conclude(settings.intercept)
        state = BallState(
            run_id="ideal",
            seq=index,
            origin="sim",
            clock_id="file",
            frame=index,
            t_capture_ns=t_ns,
            valid_for_ns=0,
            status="tracking" if ball_in_play else "searching",
            ball=ball_in_play,
            others=others,
            events=ledger.events,
        )
        on_message()
        tracker.resume(view)
        tracker.catch_up(view, [], lambda _: None)
        yield state
