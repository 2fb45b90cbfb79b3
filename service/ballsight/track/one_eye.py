"""A single camera with a pose. The ball is followed in pixels, and the same filter as for stereo fits its flights."""

import math
from collections.abc import Sequence

import numpy as np

from ballsight.config.settings import InterceptSettings, Settings
from ballsight.flight.model import X
from ballsight.flight.one_eye_filter import OneEyeFilter
from ballsight.geometry import court
from ballsight.geometry.frame import Detection, Hint
from ballsight.geometry.mount import Viewpoint
from ballsight.track.court_track import CourtTrack
from ballsight.track.fusion import MultiCameraTracker
from ballsight.track.in_pixels import PixelTracker
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import MultiTracker, Patience, Recover
from ballsight_proto import Ball

# A real camera's centres are this many times worse than stated, and its stamps a little uneven. A video that repeats
# pictures has each one's instant only to this share of a frame.
SIGMA_FACTOR, STAMP_SIGMA_S, REPEAT_SIGMA_FRAMES = 1.5, 0.001, 0.3
PIXEL_KEYS = ("id", "source", "t_measured_ns", "pixel", "diameter_px", "confidence", "colour")


class OneEyeTracker(MultiCameraTracker):
    """With no second eye to vouch for a detection, only the tracker in pixels can tell a ball from clutter."""

    patience = Patience(tentative_s=0.11, recent_s=0.09, ftoc_s=0.0)
    bounce_proven_s = 0.1  # for a frame or two, a low volley can pass for a bounce

    def __init__(self, ledger: Ledger, settings: Settings, *, live: bool = False) -> None:
        super().__init__(ledger, settings, live=live)
        self._pixels = PixelTracker(ledger)
        self._t_new_ns, self._stamp_sigma_s = 0, 0.0
        self._in_pixels: tuple[Ball | None, tuple[Ball, ...]] = None, ()

    def reset(self) -> None:
        self._tracks = []
        super().reset()
        self._pixels.reset()

    def _urgent(self) -> list[CourtTrack]:
        self._due = self._tracks
        return self._due

    def predict(self, view: Viewpoint) -> list[Hint]:
        flights = super().predict(view)
        return self._pixels.predict(view) + flights[:1]

    def repeat(self, view: Viewpoint) -> None:
        """The last answer stands: it is where the picture shows the ball."""
        self._stamp_sigma_s = min(
            self._stamp_sigma_s or math.inf, (view.t_ns - self._t_new_ns) / 1e9 * REPEAT_SIGMA_FRAMES
        )

    def update(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        self._pixels.update(view, detections, recover)
        ball, _ = self._in_pixels = self._pixels.conclude(self._intercept)
        self._t_new_ns = view.t_ns
        seen = self._pixels.measured(ball.id) if ball else []
        if ball and seen:
            timing_px = self._pixels.speed_px_s(ball.id) * math.hypot(STAMP_SIGMA_S, self._stamp_sigma_s)
            seen = [one._replace(sigma_px=math.hypot(SIGMA_FACTOR * one.sigma_px, timing_px)) for one in seen]
        MultiTracker.update(self, view, seen, lambda _: None)
        self._note_bounces(self._tracks)

    def _start(self, view: Viewpoint, detections: list[Detection], room: int) -> list[CourtTrack]:
        tracks = [CourtTrack(view, [one], self._context_at(view.t_ns)) for one in detections[:room]]
        last = max((track for track in self._tracks if track.id), key=lambda track: track.t_measured_ns, default=None)
        for track in tracks:
            if last and isinstance(track.flight, OneEyeFilter):  # one eye cannot place a new flight, but the last can
                track.flight.struck_toward(np.sign(court.NET_X_M - last.flight.state[X]) * self._settings.court.net)
                track.flight.start_at(last.flight.origin(track.flight.t_start_s))
        return tracks

    def _name_turn(self, predecessor: CourtTrack, successor: CourtTrack, place_m: np.ndarray) -> str | None:
        """Its filter finds every bounce by itself, and cannot tell a turn at the net from one before or behind it."""
        return "hit"

    def _new_id(self) -> int:
        ball, _ = self._in_pixels
        return ball.id if ball and all(track.id != ball.id for track in self._tracks) else super()._new_id()

    def _end(self, track: CourtTrack) -> None:
        track.update_conditions()

    def catch_up(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        self._pixels.catch_up(view, detections, recover)
        self._view = view
        self._settle()

    def conclude(self, intercept: InterceptSettings) -> tuple[Ball | None, tuple[Ball, ...]]:
        self._intercept, (ball, others) = intercept, self._in_pixels
        # A flight that did not take the newest detection is no longer this ball's.
        current = [one for one in self._tracks if not ball or one.t_measured_ns >= ball.t_measured_ns]
        solid, _ = self._conclude(current, intercept)
        if ball and solid:
            return solid.model_copy(update={name: getattr(ball, name) for name in PIXEL_KEYS}), others
        return ball or (solid if solid and solid.source == "other_camera" else None), others

    def measured(self, ball_id: int | None = None) -> list[Detection]:
        return self._pixels.measured(ball_id)
