"""Adds other cameras' sightings to the main camera's flights. All of it happens once the answer is out."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ballsight.config.settings import Settings
from ballsight.flight.measurements import make_measurement
from ballsight.flight.model import LAG_S, POSITION, VELOCITY, first_error
from ballsight.geometry.frame import Detection
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.pairing import pair_up
from ballsight.geometry.reports import CameraReport
from ballsight.geometry.rig import Rig
from ballsight.track.court_track import CourtTrack
from ballsight.track.in_court import CourtTracker
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS, MAX_TRACKS, Keys
from ballsight.track.standing import MAX_LATE_S, Standing
from ballsight_proto import Knot

MAX_SURPRISE_SIGMAS = 5.0  # over four residuals
SLACK_S, SLACK_RAD = 0.05, 0.015  # the first, rough gate allows for the camera's clock and pose
SURE_M = 0.3  # a camera that was set aside can prove itself only against a ball that is known this well
FAINT_CONFIDENCE = 0.2
BEFORE_START_S = 0.004  # an earlier sighting is of the ball before it was hit


class _Sightings(NamedTuple):
    """One report's, as far as no track has taken them. Each is a pair, or what one eye saw."""

    standing: Standing
    t_ns: int
    rig: Rig
    free: list[Sequence[Detection]]
    believed: Sequence[Detection]  # the camera's own ball in play


class MultiCameraTracker(CourtTracker):
    def __init__(self, ledger: Ledger, settings: Settings, *, live: bool = False) -> None:
        super().__init__(ledger, settings)
        names = enumerate(settings.other_cameras)
        self._cameras = {name: Standing(first_error(settings, index), live) for index, name in names}
        self._recent: deque[_Sightings] = deque()  # a new track may yet turn out to be theirs
        # Whether each track was pinned when it was offered those. If not, it is offered them again once it is.
        self._fed: WeakKeyDictionary[CourtTrack, bool] = WeakKeyDictionary()
        self._note_health(0)

    def health(self) -> Keys:
        return super().health() | self._health

    def _note_health(self, t_ns: int) -> None:
        self._health = {"cameras": {name: one.health(t_ns, self._conditions) for name, one in self._cameras.items()}}

    def cues(self) -> tuple[Knot, ...]:
        flights = [(track.t_ns, track.flight.state.tolist()) for track in self._due if track.id]
        return tuple(Knot(t_ns=t_ns, position=state[POSITION], velocity=state[VELOCITY]) for t_ns, state in flights)

    def hear(self, t_ns: int, reports: Sequence[CameraReport]) -> None:
        if not self._cameras:
            return
        tracking = self._view is not None and self._view.t_ns == t_ns  # in a fault the tracks stand still
        while self._recent and t_ns - self._recent[0].t_ns > MAX_LATE_S * 1e9:
            self._recent.popleft()
        for track in self._listening():
            was_pinned, pinned = self._fed.get(track), _is_pinned(track)
            if was_pinned is None or (pinned and not was_pinned):
                self._fed[track] = pinned
                for sightings in self._recent:
                    self._feed(track, sightings)
        for report in reports:
            standing = self._cameras.get(report.name)
            if standing and report.status == "camera_moved":  # it will come back with another pose
                self._conditions.forget(standing.errors)
            if standing and (rig := standing.take(t_ns, report)) and tracking:
                self._take(standing, rig, report)
        if tracking:
            self._settle()
            self._review(self._tracks, {}, lambda _: None)
            self._set_aside()
        self._note_health(t_ns)

    def _listening(self) -> list[CourtTrack]:
        """A younger track of the main camera would fit almost anything."""
        return [one for one in self._tracks if one.flight.measurements >= CONFIRM_MEASUREMENTS or one in self._fed]

    def _take(self, standing: Standing, rig: Rig, report: CameraReport) -> None:
        assert report.t_capture_ns is not None
        believed = sorted(filter(rig.covers, report.believed))
        others = list(filter(rig.covers, report.detections))
        pairs = pair_up(rig, self._settings.ball.diameter_m, others)
        lone = [[one] for one in others if not any(one in pair for pair in pairs)]
        free: list[Sequence[Detection]] = [*([believed] if believed else []), *pairs, *lone]
        sightings = _Sightings(standing, report.t_capture_ns, rig, free, believed)
        witnessed = False
        for track in self._listening():
            fits = self._feed(track, sightings)
            if track.id and track.id == self._in_play and track.seen:
                witnessed = True
                sure = track.flight.covariance[POSITION, POSITION].trace() < SURE_M**2
                if believed and fits is not None and (sure or not standing.disagrees):
                    standing.vote(fits)
        if not (witnessed or standing.disagrees) and len(believed) == rig.eyes and believed in free:
            free.remove(believed)
            self._start_elsewhere(sightings, believed)
        self._recent.append(sightings)

    def _feed(self, track: CourtTrack, sightings: _Sightings) -> bool | None:
        """Whether one of them fits the track; None if the camera could not have seen it."""
        (standing, t_ns, rig, free, believed), flight = sightings, track.flight
        lag_s, stamp_s = flight.state[standing.first_error + LAG_S], track.context.seconds(t_ns)
        if stamp_s + lag_s < flight.t_start_s - BEFORE_START_S:
            return None
        if not (hint := track.hint(rig, 0, stamp_s + lag_s, SLACK_S)):
            return None
        reach_px, near_m = hint.gate_px + hint.step_px + SLACK_RAD * rig.focal_px, flight.state[POSITION]
        options: list[tuple[float, np.ndarray, Sequence[Detection]]] = []
        for seen in free if _is_pinned(track) else [one for one in free if one == believed]:
            disparity_px = seen[0].eye * hint.diameter_px * rig.baseline_m / self._settings.ball.diameter_m
            if math.hypot(seen[0].u_px + disparity_px - hint.u_px, seen[0].v_px - hint.v_px) < reach_px:
                measurement = make_measurement(rig, stamp_s, seen, near_m, 0.0, standing.first_error)
                if (surprise := flight.surprise(measurement)) < MAX_SURPRISE_SIGMAS:
                    options.append((surprise**2 / 2 - sum(map(_log_odds, seen)), measurement, seen))
        if options and not standing.disagrees:
            _, measurement, seen = min(options, key=lambda option: option[0])
            track.hear(t_ns + round(lag_s * 1e9), measurement)
            free.remove(seen)
        return bool(options)

    def _start_elsewhere(self, sightings: _Sightings, seen: Sequence[Detection]) -> None:
        standing, t_ns, rig, *_ = sightings
        if len(self._tracks) <= MAX_TRACKS and self._view and t_ns <= self._view.t_ns:
            track = CourtTrack(Viewpoint(t_ns, rig), seen, self._context_at(t_ns), standing.first_error)
            track.advance(self._view)
            track.t_heard_ns = track.t_ns
            self._tracks.append(track)
            self._fed[track] = False

    def _set_aside(self) -> None:
        for standing in self._cameras.values():
            flights = [track.flight for track in self._due if track.id == self._in_play and track.seen]
            if any(self._conditions.strays(flight.state, standing.errors) for flight in flights):
                standing.condemn()
            if standing.disagrees:
                self._conditions.forget(standing.errors)
                self._drop(lambda track, first=standing.first_error: not track.flight.disown(first))  # type: ignore[misc]


def _is_pinned(track: CourtTrack) -> bool:
    """Whether its path is known well enough to pick its ball out of a camera's clutter, such as the opponent."""
    return bool(track.flight.covariance[VELOCITY, VELOCITY].trace() * MAX_LATE_S**2 < SURE_M**2)


def _log_odds(one: Detection) -> float:
    """Roughly, that it is a ball: a faint detection counts against a sighting, and a second eye for it."""
    return math.log(one.confidence / FAINT_CONFIDENCE)
