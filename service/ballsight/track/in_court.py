"""Tracking with a camera whose pose is known: each track is a flight in the court frame."""

import math
from collections.abc import Sequence

import numpy as np

from ballsight.config.settings import CourtSettings, Settings
from ballsight.flight.conditions import DRIFTED_SIGMA_PX, Conditions
from ballsight.flight.filter import FlightFilter
from ballsight.flight.model import DISPARITY_PX, POSITION, ROW_PX, T_S, VELOCITY, X
from ballsight.geometry import court
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.pairing import pair_up
from ballsight.track.court_track import CARRIED_FLIGHTS, CONFIRM_CONFIDENCE, CourtTrack, TrackContext
from ballsight.track.ledger import Ledger
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS, Keys, MultiTracker, Patience, Recover

START_CONFIDENCE = 0.22  # the mean of both eyes'; fainter pairs would fill the list of tracks
BOUNCE_PROVEN_S = 0.025  # only a measurement this long after a bounce shows that it happened, and when

# Two flights are compared at instants from just before the old one's last measurement to the new one's first.
MEETING_INSTANTS, MEETING_LEAD_S = 17, 0.02
MEETING_SIGMA_M = 0.06  # a racket carries the ball about this far
MAX_MEETING_SIGMAS = 4.0
# A turn is at the net or the wall if it is this near, beside its own error.
OBSTACLE_M, OBSTACLE_SIGMAS = 0.25, 3.0
CORD_M = 0.1  # a ball this far above the net can still clip the cord
GROUND_M = 0.15  # a lower turn may be a bounce
TURN_SIGMA_M_S = 0.7  # by which two fits of one flight differ, beside their covariances
SKID_SIGMA_M_S, MAX_SKID_SIGMAS = 2.0, 3.0  # a bounce changes the level velocity this little; a racket, more
MIN_HIT_SIGMAS = 2.0  # a smaller change of velocity is the same flight, found again


class CourtTracker(MultiTracker[CourtTrack]):
    patience = Patience(tentative_s=0.06, recent_s=0.04, ftoc_s=0.095)

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        super().__init__(ledger)
        self._settings, self._offset_sigma_px, self._conditions = settings, DRIFTED_SIGMA_PX, Conditions(settings)
        self._context: TrackContext | None = None

    def reset(self) -> None:
        super().reset()
        self._conditions, self._context = Conditions(self._settings, self._offset_sigma_px), None

    def trust_offset(self, sigma_px: float) -> None:
        self._offset_sigma_px = sigma_px
        self.reset()

    def check_offset(self, offset_px: float, sigma_px: float) -> None:
        self._conditions.check_offset(offset_px, sigma_px)

    def health(self) -> Keys:
        return {
            "disparity_offset_px": self._conditions.mean[DISPARITY_PX],
            "row_offset_px": self._conditions.mean[ROW_PX],
            "disparity_offset_sigma_px": math.sqrt(self._conditions.variance[DISPARITY_PX]),
        }

    def repeat(self, view: Viewpoint) -> None:
        """The ball flies on, so the tracks coast."""
        self.predict(view)

    def update(self, view: Viewpoint, detections: Sequence[Detection], recover: Recover) -> None:
        super().update(view, detections, recover)
        self._drop(lambda track: not track.flight.is_sound())
        for track in self._tracks:
            flight, contact = track.flight, track.flight.last_bounce
            if not (track.id and track.seen) or contact is None or flight.t_s - contact[T_S] < BOUNCE_PROVEN_S:
                continue
            if flight.bounces > track.bounces_recorded:
                track.bounces_recorded = flight.bounces
                if track.bounces == 1:
                    track.note_first_bounce(track.context.instant_ns(contact[T_S]), contact)
                self._record("bounce", track, contact[T_S], contact[POSITION])

    def _record(self, kind: str, track: CourtTrack, t_s: float, position_m: np.ndarray) -> None:
        assert track.id
        self._ledger.record(kind, track.id, track.context.instant_ns(t_s), position_m)

    def _start(self, view: Viewpoint, detections: list[Detection], room: int) -> list[CourtTrack]:
        assert view.rig
        pairs = pair_up(view.rig, self._settings.ball.diameter_m, detections)
        strong = [pair for pair in pairs if pair[LEFT].confidence + pair[RIGHT].confidence >= 2 * START_CONFIDENCE]
        if not strong:
            return []
        self._context = self._context or TrackContext(self._settings, self._conditions, view.t_ns)
        return [CourtTrack(view, pair, self._context) for pair in strong[:room]]

    def _succession_cost(self, predecessor: CourtTrack, successor: CourtTrack) -> float:
        if successor.pairs == 1 or successor.mean_confidence < CONFIRM_CONFIDENCE:
            return math.inf
        return _meeting(predecessor, successor)[1] / MAX_MEETING_SIGMAS

    def _may_succeed(self, successor: CourtTrack) -> bool:
        return successor.pairs >= CONFIRM_MEASUREMENTS

    def _hand_over(self, predecessor: CourtTrack, successor: CourtTrack) -> None:
        old, new = predecessor.flight, successor.flight
        t_s, _ = _meeting(predecessor, successor)
        place_m = old.position_at(t_s)
        successor.short_flights = predecessor.short_flights + 1 if predecessor.is_short else 0
        predecessor.update_conditions()
        kind = _name_turn(old, new, place_m, self._settings.court)
        # So far away, three measurements hardly show a change of speed. But a ball that bounced there is returned.
        if not kind and predecessor.bounces and place_m[X] > court.NET_X_M:
            kind = "hit"
        if kind != "hit" or predecessor.credibility.proven:
            successor.credibility = predecessor.credibility
        if kind == "hit":
            successor.shot_id = next(self._ledger.shot_ids)
        else:
            successor.bounces_before = predecessor.bounces_before + predecessor.bounces_recorded + (kind == "bounce")
            successor.shot = predecessor.shot
            if kind == "bounce" and successor.bounces_before == 1:
                successor.note_first_bounce(
                    successor.context.instant_ns(t_s), np.concatenate([place_m, old.state[VELOCITY]])
                )
        reported_elsewhere = kind == "wall" and self._settings.wall  # a marked wall finds its own impacts
        if kind and successor.short_flights < CARRIED_FLIGHTS and not reported_elsewhere:
            self._record(kind, successor, t_s, place_m)

    def _end(self, track: CourtTrack) -> None:
        track.update_conditions()
        self._record("lost", track, track.context.seconds(track.t_measured_ns), track.position_measured_m)


def _meeting(predecessor: CourtTrack, successor: CourtTrack) -> tuple[float, float]:
    """When the two flights are nearest, and their distance then in standard deviations."""
    old, new = predecessor.flight, successor.flight
    t_last_s = predecessor.context.seconds(predecessor.t_measured_ns)
    times_s = np.linspace(t_last_s - MEETING_LEAD_S, new.t_start_s, MEETING_INSTANTS)
    # Position at time t is position + (t - now) * velocity, so its covariance follows from the 6x6.
    both = old.covariance[:6, :6] + new.covariance[:6, :6]
    reach = np.eye(3, 6) + (times_s - new.t_s)[:, None, None] * np.eye(3, 6, k=3)
    gaps = reach @ (old.state[:6] - new.state[:6])
    covariances = reach @ both @ reach.transpose(0, 2, 1) + MEETING_SIGMA_M**2 * np.eye(3)
    distances = np.einsum("ni,ni->n", gaps, np.linalg.solve(covariances, gaps[..., None])[..., 0])
    nearest = int(distances.argmin())
    return float(times_s[nearest]), math.sqrt(distances[nearest])


def _name_turn(old: FlightFilter, new: FlightFilter, place_m: np.ndarray, layout: CourtSettings) -> str | None:
    """The kind of event that turned one flight into the other, if they differ."""
    x_m, y_m, z_m = place_m.tolist()
    near_m = OBSTACLE_M + OBSTACLE_SIGMAS * math.sqrt(old.covariance[X, X])
    if layout.net and abs(x_m - court.NET_X_M) < near_m and z_m < court.net_height_m(y_m) + CORD_M:
        return "net"
    if layout.wall_x is not None and abs(x_m - layout.wall_x) < near_m:
        return "wall"
    change = new.state[VELOCITY] - old.state[VELOCITY]
    covariance = new.covariance[VELOCITY, VELOCITY] + old.covariance[VELOCITY, VELOCITY] + TURN_SIGMA_M_S**2 * np.eye(3)
    skid = change[:2] @ np.linalg.solve(covariance[:2, :2] + SKID_SIGMA_M_S**2 * np.eye(2), change[:2])
    if z_m < GROUND_M and skid < MAX_SKID_SIGMAS**2:
        return "bounce"
    return "hit" if change @ np.linalg.solve(covariance, change) > MIN_HIT_SIGMAS**2 else None
