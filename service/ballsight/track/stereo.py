"""Tracking with a stereo camera: each track is a flight in the court frame."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ballsight import court
from ballsight.flight.conditions import Conditions, weigh_calibration
from ballsight.flight.filter import Flight
from ballsight.flight.forecast import forecast
from ballsight.flight.model import GRAVITY_M_S2, POSITION, SPIN, T_S, VELOCITY, VX, VZ, X, Y, Z
from ballsight.flight.sightings import make_sighting
from ballsight.frame import LEFT, RIGHT, Detection, Hint
from ballsight.rig import Rig
from ballsight.settings import Settings
from ballsight.track.ledger import Ledger
from ballsight.track.pairing import pair_cost, pair_up
from ballsight.track.tracker import Recover, Track, Tracker

START_CONFIDENCE = 0.35
CONFIRM_BELIEF = 0.45
CONFIRM_SIGHTINGS = 3
COAST_S = 0.35  # while the ball should be in the picture
OUT_OF_SIGHT_S = 2.5  # for a lob above it
MAX_GATE_PX = 120.0
STILL_S, MIN_SPEED_M_S = 0.5, 1.0
MIN_HOP_M = 0.15  # a lower ball is rolling
SHORT_FLIGHT_S = 0.25
OUR_HALF_WIDTH_M = court.DOUBLES_HALF_WIDTH_M + 1.8  # halfway to the next court


class StereoTrack(Track):
    def __init__(self, t_ns: int, pair: tuple[Detection, Detection], tracker: "StereoTracker") -> None:
        super().__init__(t_ns, pair)
        self._tracker, self._rig = tracker, tracker.rig
        t_s = tracker.seconds(t_ns)
        near_m = self._rig.triangulate(*pair)
        sighting = make_sighting(self._rig, t_s, pair, near_m, tracker.clock_sigma_s)
        self.flight = Flight(tracker.conditions, t_s, near_m, sighting)
        self.pairs, self.position_measured_m = 1, self.flight.state[POSITION].copy()
        self.bounces_before = self.bounces_recorded = 0
        self.stumbles = 0  # short flights in a row: a ball in a hand makes many
        self.contested = False
        self.call: dict[str, Any] = {}
        self._t_moved_ns, self._moved_to = t_ns, pair[LEFT]
        self._t_above_ns = t_ns

    @property
    def bounces(self) -> int:
        return self.bounces_before + self.flight.bounces

    def predict(self, t_ns: int) -> list[Hint]:
        flight, rig, t_s = self.flight, self._rig, self._tracker.seconds(t_ns)
        step_s = t_s - flight.t_s
        flight.predict(t_s)
        self.contested = False
        spread, hints = flight.covariance[POSITION, POSITION], []
        for eye in (LEFT, RIGHT):
            if not (place := rig.project(eye, flight.state[POSITION])):
                continue
            u_px, v_px, depth_m = place
            u_next, v_next, _ = rig.project(eye, flight.position_at(t_s + 1e-3)) or place
            du_px_s, dv_px_s, delay_s = (u_next - u_px) * 1e3, (v_next - v_px) * 1e3, rig.row_delay_s(v_px)
            ray = flight.state[POSITION] - rig.centres_m[eye]
            across_m2 = max(0.0, spread.trace() - ray @ spread @ ray / (ray @ ray))
            px_per_m, step_px = rig.focal_px / depth_m, math.hypot(du_px_s, dv_px_s) * step_s
            diameter_px = px_per_m * self._tracker.settings.ball.diameter_m
            # Near the ground the bounce may come a frame sooner or later than predicted.
            slack_px = 2 * px_per_m * abs(flight.state[VZ]) * step_s if flight.state[Z] < 0.35 else 0.0
            if motion := rig.motion:  # until the poses' clock is learnt, a turn puts the picture off
                slack_px += 1.5 * rig.focal_px * math.hypot(*motion.rates[3:]) * self._tracker.clock_sigma_s
            gate_px = min(MAX_GATE_PX, 3 * px_per_m * math.sqrt(across_m2) + 3 + 0.4 * diameter_px + slack_px)
            hints.append(Hint(eye, u_px + du_px_s * delay_s, v_px + dv_px_s * delay_s, diameter_px, gate_px, step_px))
        if not hints and self.id and flight.state[Z] > rig.centres_m[LEFT][Z] + 0.5:
            self._t_above_ns = t_ns
        return hints

    def update(self, seen: Sequence[Detection]) -> bool:
        if not all(map(self._rig.covers, seen)):
            return False
        if len(seen) == 2 and pair_cost(self._rig, self._tracker.settings.ball.diameter_m, *seen) > 1.5:
            seen = [max(seen, key=lambda one: one.confidence)]
        near_m, clock_sigma_s = self.flight.state[POSITION], self._tracker.clock_sigma_s
        if not self.flight.update(make_sighting(self._rig, self.flight.t_s, seen, near_m, clock_sigma_s)):
            return False
        self.pairs += len(seen) == 2
        self.position_measured_m = self.flight.state[POSITION].copy()
        one, old = seen[0], self._moved_to
        if self._rig.motion:  # every pixel moves, so only the flight can tell
            if math.hypot(*self.flight.state[VELOCITY]) > MIN_SPEED_M_S:
                self._t_moved_ns = self.t_ns
        elif one.eye != old.eye or math.dist(one[1:3], old[1:3]) + abs(one.diameter_px - old.diameter_px) > 1:
            self._t_moved_ns, self._moved_to = self.t_ns, one
        return True

    def is_convincing(self) -> bool:
        return self.pairs >= CONFIRM_SIGHTINGS and self.belief > CONFIRM_BELIEF and self._t_moved_ns > self.t_born_ns

    def is_over(self) -> bool:
        if self.unseen_s > OUT_OF_SIGHT_S or self.t_measured_ns - self._t_moved_ns > STILL_S * 1e9:
            return True
        return self.t_ns - max(self.t_measured_ns, self._t_above_ns) > COAST_S * 1e9

    def claim(self) -> float:
        state, flight = self.flight.state.tolist(), self.flight
        hop_m = state[Z] + state[VZ] ** 2 / (2 * GRAVITY_M_S2)
        unproven = self.stumbles >= 2 and self._tracker.seconds(self.t_measured_ns) - flight.t_start_s < SHORT_FLIGHT_S
        if hop_m < MIN_HOP_M or abs(state[Y]) > OUR_HALF_WIDTH_M or unproven:
            return 0.0
        plane_x_m = self._tracker.settings.intercept.plane_x
        coming = state[VX] < -1 and state[X] > plane_x_m and self.bounces < 2
        missing = self.t_ns - max(self.t_measured_ns, self._t_above_ns) > COAST_S * 1e9 / 3
        return (0.5 + self.belief) * (4.0 if coming else 1.0) * (0.5 if missing else 1.0)

    def describe(self, in_play: bool) -> dict[str, Any]:
        mean, covariance = weigh_calibration(self.flight.state, self.flight.covariance)
        state, spread = mean.tolist(), covariance[:6, :6]
        keys = forecast(mean, covariance, self.flight.physics, self.bounces, self.t_ns, self._tracker.settings)
        for moment in filter(None, map(keys.get, ("landing", "intercept"))):
            moment["t_sigma_ns"] = round(math.hypot(moment["t_sigma_ns"], self._tracker.delay_sigma_s * 1e9))
        if not self.bounces:
            self.call = {name: keys[name] for name in ("is_in", "in_probability") if name in keys}
        if self.contested:
            keys = {"intercept_reason": "changing_course"}
        if not in_play:
            keys["path"] = None
        keys |= {"position": state[POSITION], "velocity": state[VELOCITY], "spin": state[SPIN]}
        keys |= {"covariance": ((spread + spread.T) / 2).tolist(), "bounces_since_hit": self.bounces}
        return super().describe(in_play) | keys | self.call


class StereoTracker(Tracker[StereoTrack]):
    def __init__(self, ledger: Ledger, rig: Rig, settings: Settings, delay_sigma_s: float = 0.0) -> None:
        super().__init__(ledger)
        self.delay_sigma_s = delay_sigma_s
        self.clock_sigma_s = math.hypot(delay_sigma_s, settings.base.clock_sigma_ms / 1e3 if settings.base else 0)
        self.rig, self.settings, self.conditions = rig, settings, Conditions(settings)
        self._epoch_ns: int | None = None

    def seconds(self, t_ns: int) -> float:
        """Since the first track: a float cannot hold Unix time to the nanosecond."""
        if self._epoch_ns is None:
            self._epoch_ns = t_ns
        return (t_ns - self._epoch_ns) / 1e9

    def update(self, t_ns: int, detections: Sequence[Detection], recover: Recover) -> None:
        super().update(t_ns, detections, recover)
        self._drop(lambda track: not track.flight.is_sound())
        for track in self._tracks:
            contact = track.flight.last_bounce
            # Only a sighting well after the bounce shows that it happened, and when.
            if not (track.id and track.seen) or contact is None or track.flight.t_s - contact[T_S] < 0.025:
                continue
            if track.flight.bounces > track.bounces_recorded:
                track.bounces_recorded = track.flight.bounces
                self._record("bounce", track, contact[T_S], contact[POSITION])

    def _record(self, kind: str, track: StereoTrack, t_s: float, position_m: np.ndarray) -> None:
        assert track.id
        self._ledger.record(kind, track.id, track.t_ns + round((t_s - self.seconds(track.t_ns)) * 1e9), position_m)

    def _start(self, t_ns: int, detections: list[Detection], room: int) -> list[StereoTrack]:
        pairs = pair_up(self.rig, self.settings.ball.diameter_m, detections)
        strong = [pair for pair in pairs if pair[LEFT].confidence + pair[RIGHT].confidence >= 2 * START_CONFIDENCE]
        return [StereoTrack(t_ns, pair, self) for pair in strong[:room]]

    def _meeting(self, elder: StereoTrack, heir: StereoTrack) -> tuple[float, float]:
        """When the two flights are nearest, and their distance then in standard deviations."""
        old, new = elder.flight, heir.flight
        # Position at time t is position + (t - now) * velocity, so its covariance follows from the 6x6.
        both = old.covariance[:6, :6] + new.covariance[:6, :6]
        times_s = np.linspace(self.seconds(elder.t_measured_ns) - 0.02, new.t_start_s, 17)
        ahead_s = (times_s - new.t_s)[:, None, None]
        reach = np.eye(3, 6) + ahead_s * np.eye(3, 6, k=3)
        gaps = reach @ (old.state[:6] - new.state[:6])
        spreads = reach @ both @ reach.transpose(0, 2, 1) + 0.06**2 * np.eye(3)
        distances = np.einsum("ni,ni->n", gaps, np.linalg.solve(spreads, gaps[..., None])[..., 0])
        nearest = int(distances.argmin())
        return float(times_s[nearest]), math.sqrt(distances[nearest])

    def _succession_cost(self, elder: StereoTrack, heir: StereoTrack) -> float:
        if heir.pairs < 2 or heir.belief < CONFIRM_BELIEF:
            return math.inf
        cost = self._meeting(elder, heir)[1] / 4
        # Any two sightings make a flight, so they only cast doubt on the old one; the third decides.
        elder.contested |= cost < 1
        return cost if heir.pairs >= CONFIRM_SIGHTINGS else math.inf

    def _succeed(self, elder: StereoTrack, heir: StereoTrack) -> None:
        old, new = elder.flight, heir.flight
        t_s, _ = self._meeting(elder, heir)
        place_m = old.position_at(t_s)
        short = self.seconds(elder.t_measured_ns) - old.t_start_s < SHORT_FLIGHT_S
        heir.stumbles = elder.stumbles + 1 if short else 0
        old.share_lessons()
        kind = self._name_turn(old, new, place_m)
        if kind == "hit":
            heir.shot_id = next(self._ledger.shot_ids)
        else:
            heir.bounces_before = elder.bounces_before + elder.bounces_recorded + (kind == "bounce")
            heir.call = elder.call
        if (
            kind and heir.stumbles < 2 and not (kind == "wall" and self.settings.wall)
        ):  # a marked wall has its own watch
            self._record(kind, heir, t_s, place_m)

    def _name_turn(self, old: Flight, new: Flight, place_m: np.ndarray) -> str | None:
        x_m, y_m, z_m = place_m.tolist()
        near_m, wall_x_m = 0.25 + 3 * math.sqrt(old.covariance[X, X]), self.settings.court.wall_x
        if self.settings.court.net and abs(x_m - court.NET_X_M) < near_m and z_m < court.net_height_m(y_m) + 0.1:
            return "net"
        if wall_x_m is not None and abs(x_m - wall_x_m) < near_m:
            return "wall"
        change = new.state[VELOCITY] - old.state[VELOCITY]
        spread = new.covariance[VELOCITY, VELOCITY] + old.covariance[VELOCITY, VELOCITY] + 0.7**2 * np.eye(3)
        if z_m < 0.15 and change[:2] @ np.linalg.solve(spread[:2, :2] + 4 * np.eye(2), change[:2]) < 9:
            return "bounce"
        return "hit" if change @ np.linalg.solve(spread, change) > 4 else None

    def _end(self, track: StereoTrack) -> None:
        track.flight.share_lessons()
        t_s = self.seconds(track.t_measured_ns)
        self._record("lost", track, t_s, track.position_measured_m)
