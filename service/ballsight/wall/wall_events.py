"""Turns the kinks that lie on the marked wall into `wall` events."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.geometry.frame import LEFT, Detection
from ballsight.geometry.lens import ray_from_pixel
from ballsight.geometry.rig import Rig
from ballsight.track.in_pixels import FASTEST_M_S
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import size_mismatch
from ballsight.track.revision import Reviser, TrackedFrame
from ballsight.wall.kinks import Kink, KinkFinder, merit
from ballsight_proto import Ball

log = logging.getLogger(__name__)

FOOT_M = 0.1  # a bounce on the floor close to the wall is seen against its foot
MAX_SIZE_MISMATCH = 0.22  # a racket that is seen against the wall meets a larger ball
MAX_TURN_AWAY_PER_S = -0.2  # the wall is behind the ball, so it turns it toward the camera
SAME_IMPACT_S = 0.3  # a fit that is off to one side of a kink can pass for another
STRAY_S, STRAY_CONFIDENCE = 0.35, 0.45
SPEED_LEAD_S, SPEED_KNOWN = 0.02, 0.25  # the latter is the largest standard deviation, as a share


class WallWatch(Reviser):
    def __init__(self, settings: Settings, size_px: tuple[int, int], ledger: Ledger) -> None:
        assert settings.wall
        if not all(
            0 <= middle < side for middle, side in zip(np.mean(settings.wall.corners_px, 0), size_px, strict=True)
        ):
            raise InputError("the wall's corners are outside the {}x{} picture: mark them again".format(*size_px))
        self._ledger, self._impacts, self.left_out = ledger, 0, 0
        self._rig: Rig | None = None
        self._wall, self._ball_m, self._kinks = settings.wall, settings.ball.diameter_m, KinkFinder()
        self._balls: deque[tuple[float, Ball]] = deque(maxlen=200)
        self._held: tuple[Kink, tuple[float, float]] | None = None
        self._t_first_ns: int | None = None

    def revise(self, frame: TrackedFrame, ball: Ball | None) -> Ball | None:
        t_ns, self._rig = frame.view.t_ns, frame.view.rig
        self._t_first_ns = t_ns if self._t_first_ns is None else self._t_first_ns
        t_s = (t_ns - self._t_first_ns) / 1e9
        if ball and ball.pixel and ball.diameter_px and ball.t_measured_ns == t_ns:
            self._kinks.add(t_s, *ball.pixel, ball.diameter_px, sized=ball.source != "ftoc")
            self._balls.append((t_s, ball))
        elif stray := self._stray(t_s, frame.detections):
            self._kinks.add(t_s, stray.u_px, stray.v_px, stray.diameter_px, sized=True)
        self._judge(self._kinks.advance(t_s))
        if self._held and self._kinks.t_settled_s > self._held[0].t_s + SAME_IMPACT_S:
            self._release()
        return ball

    def finish(self) -> None:
        self._judge(self._kinks.finish())
        if self._held:
            self._release()
        if self.left_out > self._impacts / 2:
            log.warning(
                "%d turns on the wall were left out, as the ball was too large: is its size right?", self.left_out
            )

    def _judge(self, kinks: Iterable[Kink]) -> None:
        for kink in kinks:
            if place_m := self._on_wall(kink, self._rig):
                if self._held and kink.t_s > self._held[0].t_s + SAME_IMPACT_S:
                    self._release()
                if not self._held or merit(kink) > merit(self._held[0]):
                    self._held = kink, place_m

    def _stray(self, t_s: float, detections: Sequence[Detection]) -> Detection | None:
        """The ball just after a sharp turn, while the tracker is not yet sure that it is the same."""
        t_seen_s, last = self._balls[-1] if self._balls else (-math.inf, None)
        if not (last and last.pixel and last.diameter_px and t_s < t_seen_s + STRAY_S):
            return None
        reach_px = FASTEST_M_S * (t_s - t_seen_s) * last.diameter_px / self._ball_m
        for one in detections:
            near = one.eye == LEFT and math.dist(one[1:3], last.pixel) < reach_px
            if near and one.confidence > STRAY_CONFIDENCE and size_mismatch(one.diameter_px, last.diameter_px) < 0.5:
                return one
        return None

    def _release(self) -> None:
        assert self._held and self._t_first_ns is not None
        self._impacts += 1
        (kink, place_m), self._held = self._held, None
        t_seen_s, last = next(
            (one for one in reversed(self._balls) if one[0] < kink.t_s - SPEED_LEAD_S), self._balls[0]
        )
        position_m = speed_m_s = None
        if last.position and last.velocity and last.covariance:
            position_m = np.add(last.position, np.multiply(last.velocity, kink.t_s - t_seen_s))
            sigma_m_s, speed_m_s = math.sqrt(np.trace(np.array(last.covariance)[3:, 3:])), math.hypot(*last.velocity)
            speed_m_s = speed_m_s if sigma_m_s < SPEED_KNOWN * speed_m_s else None
        details = {"pixel": kink.pixel, "wall_position": place_m, "speed": speed_m_s}
        self._ledger.record("wall", last.id, self._t_first_ns + round(kink.t_s * 1e9), position_m, **details)

    def _on_wall(self, kink: Kink, rig: Rig | None) -> tuple[float, float] | None:
        """Metres right and up from the bottom left corner; None if this is no impact on the wall."""
        (width_m, height_m), (u_px, v_px) = self._wall.size_m, kink.pixel
        pixels = [*self._wall.corners_px, (u_px, v_px), (u_px + 1, v_px), (u_px, v_px + 1)]
        straight = np.array(
            [ray_from_pixel(rig.lenses[LEFT], *pixel) for pixel in pixels] if rig else pixels, np.float32
        )
        corners_m = np.array([(0, height_m), (width_m, height_m), (width_m, 0), (0, 0)], np.float32)
        on_wall_m = cv2.perspectiveTransform(
            straight[None, 4:].astype(float), cv2.getPerspectiveTransform(straight[:4], corners_m)
        )[0]
        x_m, y_m = on_wall_m[0].tolist()
        if not (0 <= x_m <= width_m and FOOT_M <= y_m <= height_m) or kink.turn_away_per_s > MAX_TURN_AWAY_PER_S:
            return None
        # Along the direction that is not foreshortened, the wall has the ball's own scale.
        expected_px = self._ball_m / np.linalg.svd(on_wall_m[1:] - on_wall_m[0], compute_uv=False).min()
        too_large = kink.diameter_px > expected_px and size_mismatch(kink.diameter_px, expected_px) > MAX_SIZE_MISMATCH
        self.left_out += bool(too_large)
        return None if too_large else (x_m, y_m)
