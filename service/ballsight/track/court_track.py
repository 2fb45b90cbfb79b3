"""One ball's track in the court frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from ballsight.config.settings import InterceptSettings, Settings
from ballsight.flight.conditions import Conditions, weigh_calibration
from ballsight.flight.filter import FlightFilter
from ballsight.flight.forecast import Target, call_bounce, forecast
from ballsight.flight.hindsight import KeptPredictions
from ballsight.flight.launches import is_like_a_serve
from ballsight.flight.measurements import SIGMA_PX, make_measurement
from ballsight.flight.milestones import MAX_BOUNCES
from ballsight.flight.model import GRAVITY_M_S2, POSITION, ROLLING_M_S, SPIN, VELOCITY, VX, VZ, X, Y, Z
from ballsight.flight.one_eye_filter import OneEyeFilter
from ballsight.geometry import court
from ballsight.geometry.frame import LEFT, Detection, Hint
from ballsight.geometry.lens import pixel_from_ray
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.pairing import pair_cost
from ballsight.geometry.rig import Rig
from ballsight.track.credibility import BOUNCING_M, SPEED_SIGMAS, Credibility
from ballsight.track.lifecycle import CONFIRM_MEASUREMENTS, Keys, Track
from ballsight.track.stereo_depth import StereoDepth

# The mean confidence, and the sum of it over the pairs. Noise that happens to pair up is faint, and does not last.
CONFIRM_CONFIDENCE, CONFIRM_SUM = 0.3, 1.5
START_CONFIDENCE = 0.22  # fainter pairs would fill the list of tracks, and a track that is fainter lives on noise
COAST_S = 0.35  # a player hides a ball for less
FIRST_COAST_S = 0.1  # until it has been seen to fall, a track coasts for this long, or twice as long as it was seen
MISSING_S = COAST_S / 3  # after this, a ball that is still seen is the better target
OUT_OF_SIGHT_S = 2.5  # the longest that a lob stays above the picture
ABOVE_CAMERA_M = 0.5  # a ball that leaves the picture this much higher than the camera is taken for a lob
# A ball is at rest if for this long it moves by less than this in the picture, or on a moving base is slower than this.
STILL_S, STILL_PX, STILL_M_S = 0.5, 1.0, 1.0
FAR_BALL_PX = 6.0  # the centres of smaller balls decide the landing, so their real error is the one to learn
# A line behind a ball draws its centres aside for some frames, which moves it by less than this share of its distance.
MIN_DEPTH_MISS_SHARE = 0.04
MAX_PAIR_COST = 1.5  # looser than for a new track; past it, one eye has found something else

# The gate is the predicted error, and the detector's own, which grows with the ball.
GATE_SIGMAS, GATE_PX, GATE_DIAMETERS = 3.0, 3.0, 0.4
MAX_GATE_PX = 120.0  # a wider one holds clutter more often than the ball
# Near the ground the bounce may come a frame sooner or later than predicted, which moves the ball by two steps.
NEAR_GROUND_M, BOUNCE_SLACK_STEPS = 0.35, 2.0
CLOCK_SLACK_SIGMAS = 1.5  # until the poses' clock is learnt, a turn of the base puts the picture off
PROBE_S = 1e-3  # for the ball's speed in the picture, by a finite difference

MIN_SHOT_M = 2.0  # along the ground; a ball that is only dropped shows little
MIN_HOP_M = 0.15  # a lower ball is rolling
# A ball in a hand breaks its track again and again: this many flights in a row, each shorter than this.
CARRIED_FLIGHTS, SHORT_FLIGHT_S = 2, 0.25
OUR_HALF_WIDTH_M = (court.DOUBLES_HALF_WIDTH_M + court.NEXT_SIDELINE_Y_M) / 2
# The priority of a ball: the robot's own business is one that comes toward it.
BASE_PRIORITY, COMING_FACTOR, MISSING_FACTOR = 0.5, 4.0, 0.5
BEYOND_FACTOR = 0.5  # behind the far baseline there are other courts, and depth is too rough to tell
UNPROVEN_FACTOR = 0.6  # against a track that has been seen to fall


class TrackContext(NamedTuple):
    """What all of a tracker's flights share."""

    settings: Settings
    conditions: Conditions
    epoch_ns: int  # flights count seconds from here, since a float cannot hold Unix time to the nanosecond

    def seconds(self, t_ns: int) -> float:
        return (t_ns - self.epoch_ns) / 1e9

    def instant_ns(self, t_s: float) -> int:
        return self.epoch_ns + round(t_s * 1e9)


class CourtTrack(Track):
    def __init__(self, view: Viewpoint, seen: Sequence[Detection], context: TrackContext, other: int = 0) -> None:
        """`seen` is a pair, or a single camera's ball. `other` is the `first_error` of any camera but the main one."""
        t_ns, rig = view.t_ns, view.rig
        assert rig
        super().__init__(t_ns, seen)
        self.context, self._rig, self._delay_sigma_s = context, rig, view.delay_sigma_s
        t_s, near_m = context.seconds(t_ns), rig.locate(seen, context.settings.ball.diameter_m)
        measurement = (
            make_measurement(rig, t_s, seen, near_m, 0.0, other) if other else self._measurement(t_s, seen, near_m)
        )
        self.flight = (OneEyeFilter if rig.eyes == 1 else FlightFilter)(context.conditions, t_s, near_m, measurement)
        self.pairs, self.position_measured_m = 1, self.flight.state[POSITION].copy()
        self._start_m, self.credibility = self.position_measured_m, Credibility(vouched=bool(other) or rig.eyes == 1)
        if not self.credibility.vouched:
            self.credibility.add(t_s, measurement, near_m)
        self._depth = StereoDepth()
        self._t_settled_ns: int | None = None
        self._unjudged: tuple[float, np.ndarray, np.ndarray] | None = None
        self._heard_elsewhere = False  # since the last message
        self._witnessed = 0  # sightings by other cameras, which settle its distance
        self.is_return = False  # of a ball that came over the net, and so no serve
        self.bounces_before = self.bounces_recorded = 0
        self.short_flights = 0  # in a row, before this one
        self.shot: Keys = {}  # the first bounce and its call, which are kept after it
        self._predictions = KeptPredictions(context.conditions.hindsights)
        self._t_moved_ns, self._moved_to = t_ns, seen[0]
        self._t_above_ns = t_ns

    @property
    def bounces(self) -> int:
        return self.bounces_before + self.flight.bounces

    def _measurement(self, t_s: float, seen: Sequence[Detection], near_m: np.ndarray) -> np.ndarray:
        measurement = make_measurement(self._rig, t_s, seen, near_m, self._clock_sigma_s)
        measurement[:, SIGMA_PX] *= math.sqrt(self.context.conditions.centring_variance)
        return measurement

    @property
    def _clock_sigma_s(self) -> float:
        """Of the frames' stamps against the poses'."""
        base = self.context.settings.base
        return math.hypot(self._delay_sigma_s, base.clock_sigma_ms / 1e3 if base else 0)

    @property
    def is_short(self) -> bool:
        return self.context.seconds(self.t_measured_ns) - self.flight.t_start_s < SHORT_FLIGHT_S

    @property
    def is_new(self) -> bool:
        """Whether its next measurement may be the one that shows it to be a shot."""
        return not self.id or (self.is_short and not self.credibility.credible and not self._is_elsewhere)

    @property
    def is_established(self) -> bool:
        """Raindrops are confirmed too, and could fill the list."""
        return bool(self.id and self.credibility.credible)

    @property
    def is_ours(self) -> bool:
        """Whether it may be a ball on this court. Nothing else has hits or bounces to report."""
        return self.credibility.credible and not self._is_elsewhere

    @property
    def _is_elsewhere(self) -> bool:
        seen_x_m, seen_y_m, _ = self.position_measured_m.tolist()
        nearest_x_m = max(seen_x_m - math.sqrt(self.flight.covariance[X, X]), self._depth.nearest_x_m)
        return abs(seen_y_m) > OUR_HALF_WIDTH_M or nearest_x_m > court.FURTHEST_X_M

    @property
    def _is_at_wrong_depth(self) -> bool:
        """Whether it flies like a ball only at quite another distance than the eyes show."""
        return self.flight.contradicts_depth and self._depth.miss_share > MIN_DEPTH_MISS_SHARE

    def _missing_s(self, t_ns: int) -> float:
        """For how long it has not been seen, although it should have been in the picture."""
        return (t_ns - max(self.t_heard_ns, self._t_above_ns)) / 1e9

    def _predict(self, view: Viewpoint) -> list[Hint]:
        assert view.rig
        self._rig, self._delay_sigma_s, t_s = view.rig, view.delay_sigma_s, self.context.seconds(view.t_ns)
        step_s = t_s - self.flight.t_s
        self.flight.predict(t_s)
        hints = [hint for eye in range(view.rig.eyes) if (hint := self.hint(view.rig, eye, t_s, step_s))]
        if not hints and self.id and self.flight.state[Z] > view.rig.centres_m[LEFT][Z] + ABOVE_CAMERA_M:
            self._t_above_ns = view.t_ns
        return hints

    def hint(self, rig: Rig, eye: int, t_s: float, step_s: float) -> Hint | None:
        flight = self.flight
        position_m, velocity_m_s = flight.motion_at(t_s)
        if not (place := rig.project(eye, position_m)):
            return None
        u_px, v_px, depth_m = place
        du_px_s, dv_px_s, across_m = _in_picture(
            rig.lenses[eye], rig.eye_from_court[eye], position_m - rig.centres_m[eye], velocity_m_s, flight.covariance
        )
        px_per_m, delay_s = rig.focal_px / depth_m, rig.row_delay_s(v_px)
        diameter_px = px_per_m * self.context.settings.ball.diameter_m
        gate_px = GATE_SIGMAS * px_per_m * across_m + GATE_PX + GATE_DIAMETERS * diameter_px
        if flight.state[Z] < NEAR_GROUND_M:
            gate_px += BOUNCE_SLACK_STEPS * px_per_m * abs(flight.state[VZ]) * step_s
        if rig.motion:
            gate_px += CLOCK_SLACK_SIGMAS * rig.focal_px * math.hypot(*rig.motion.rates[3:]) * self._clock_sigma_s
        u_px, v_px, step_px = u_px + du_px_s * delay_s, v_px + dv_px_s * delay_s, math.hypot(du_px_s, dv_px_s) * step_s
        return Hint(eye, u_px, v_px, diameter_px, min(MAX_GATE_PX, gate_px), step_px)

    def _update(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        flight, rig = self.flight, self._rig
        if not all(map(rig.covers, seen)):
            return ()
        if len(seen) > 1 and pair_cost(rig, self.context.settings.ball.diameter_m, *seen) > MAX_PAIR_COST:
            seen = [max(seen, key=lambda one: one.confidence)]
        measurement = self._measurement(flight.t_s, seen, flight.state[POSITION])
        if not flight.update(measurement):
            return ()
        self.pairs += len(seen) == rig.eyes
        self.position_measured_m = flight.state[POSITION].copy()
        if len(seen) > 1 and not self.credibility.proven:
            self._unjudged = flight.t_s, measurement, rig.triangulate(*seen)
            if not (self.id and self.credibility.credible):  # else it will hardly change this frame's message
                self._judge()
        if len(seen) > 1 and self.id and self.credibility.credible and seen[LEFT].diameter_px < FAR_BALL_PX:
            self.context.conditions.note_row_error(flight.row_error)
        if self._has_moved(seen[0]):
            self._t_moved_ns, self._moved_to = self.t_ns, seen[0]
        return seen

    def end_frame(self) -> None:
        super().end_frame()
        self._heard_elsewhere = False

    def _judge(self) -> None:
        if self._unjudged:
            self.credibility.add(*self._unjudged)
        self._unjudged = None

    def hear(self, t_ns: int, measurement: np.ndarray) -> None:
        """Another camera's, of about that instant."""
        self.flight.add_late(measurement)
        self._heard_elsewhere, self._witnessed = True, self._witnessed + 1
        self.pairs += not self.is_fresh
        self.t_measured_ns = max(self.t_measured_ns, min(t_ns, self.t_ns))
        self._note_heard()
        self.position_measured_m = self.flight.position_at(self.context.seconds(self.t_measured_ns))
        if math.hypot(*self.flight.state[VELOCITY]) > STILL_M_S:
            self._t_moved_ns = self.t_ns

    def settle(self) -> None:
        """The work that could wait until the answer was out."""
        self.flight.settle()
        self._judge()
        if len(self.seen) > 1 and self._t_settled_ns != self.t_ns:  # other cameras have a frame settled twice
            self._t_settled_ns = self.t_ns
            self._depth.compare(self._rig, self.seen, self.flight.state[POSITION])
            if max(self.position_measured_m[X], self._depth.nearest_x_m) > court.NET_X_M:
                self._depth.add(self._rig, self.seen, self.context.conditions)
        self.credibility.outlast((self.t_measured_ns - self.t_born_ns) / 1e9)
        if self.seen and self.flight.has_cleared_a_bounce:  # now, since the next shot may start before it is given up
            self.update_conditions()

    def update_conditions(self) -> None:
        """Only a ball that was seen to fly along our court, and down to it, says anything of it or of the camera."""
        (x_m, y_m, z_m), (start_x_m, start_y_m, _) = self.position_measured_m.tolist(), self._start_m.tolist()
        travelled = math.hypot(x_m - start_x_m, y_m - start_y_m) > MIN_SHOT_M
        landed = self.bounces_recorded or self.flight.has_cleared_a_bounce or z_m < BOUNCING_M
        if self.credibility.proven and travelled and landed and not self._is_elsewhere:
            if self.flight.update_conditions() and self.flight.launch and not self.bounces_before:
                self.context.conditions.launches.learn(*self.flight.launch)
            bounce = self.shot.get("first_bounce") if self.bounces_recorded else None
            if bounce and self._predictions.judge_landing(np.array(bounce["position"][:2])) and self._is_placed:
                self.context.conditions.placement.learn(bounce["position"][X])
            self._predictions.judge_intercept()

    def note_first_bounce(self, t_ns: int, contact: np.ndarray) -> None:
        """As it was measured. So soon after it, the ball's own place is as uncertain as the bounce's."""
        covariance = self.flight.covariance
        t_sigma_s = math.hypot(math.sqrt(covariance[Z, Z]) / max(abs(contact[VZ]), ROLLING_M_S), self._delay_sigma_s)
        self.shot["first_bounce"] = {
            "t_ns": t_ns,
            "t_sigma_ns": round(t_sigma_s * 1e9),
            "position": contact[POSITION].tolist(),
            "velocity": contact[VELOCITY].tolist(),
            "covariance": ((covariance[:2, :2] + covariance[:2, :2].T) / 2).tolist(),
        }
        if self.shot.get("is_in") is None and bool(self.shot.get("is_serve")) == self.is_serve:
            target = self._target(self.context.settings.intercept)
            self.shot |= call_bounce(contact, covariance, self.context.settings.ball.diameter_m / 2, target)

    def _target(self, intercept: InterceptSettings) -> Target:
        launch = self.flight.launch
        return Target(self.context.settings.court, intercept, launch[0][Y] if launch and self.is_serve else None)

    def _has_moved(self, one: Detection) -> bool:
        if self._rig.motion:  # every pixel moves, so only the flight can tell
            return math.hypot(*self.flight.state[VELOCITY]) > STILL_M_S
        old = self._moved_to
        return one.eye != old.eye or math.dist(one[1:3], old[1:3]) + abs(one.diameter_px - old.diameter_px) > STILL_PX

    def is_convincing(self) -> bool:
        sure = self.pairs >= CONFIRM_MEASUREMENTS and self.mean_confidence > CONFIRM_CONFIDENCE
        return sure and self.pairs * self.mean_confidence > CONFIRM_SUM and self._t_moved_ns > self.t_born_ns

    def is_over(self, t_ns: int) -> bool:
        at_rest = self.t_measured_ns - self._t_moved_ns > STILL_S * 1e9
        seen_s = (self.t_measured_ns - self.t_born_ns) / 1e9
        coast_s = COAST_S if self.credibility.proven else min(max(2 * seen_s, FIRST_COAST_S), COAST_S)
        return at_rest or t_ns - self.t_measured_ns > OUT_OF_SIGHT_S * 1e9 or self._missing_s(t_ns) > coast_s

    def priority(self, intercept: InterceptSettings) -> float:
        state = self.flight.state.tolist()
        hop_m = state[Z] + state[VZ] ** 2 / (2 * GRAVITY_M_S2)
        carried = self.short_flights >= CARRIED_FLIGHTS and self.is_short
        placed = self.bounces or self._witnessed >= CONFIRM_MEASUREMENTS or not self._is_at_wrong_depth
        clear = self.mean_confidence > START_CONFIDENCE or self.credibility.vouched or self._witnessed
        flies = self.credibility.credible and placed and clear
        if hop_m < MIN_HOP_M or self._is_elsewhere or carried or not flies:
            return 0.0
        # A far speck's first speeds are noise, which must not take the robot's attention from the real ball.
        toward_us = state[VX] < -SPEED_SIGMAS * math.sqrt(self.flight.covariance[VX, VX])
        coming = toward_us and state[X] > intercept.plane_x and self.bounces < MAX_BOUNCES
        missing = self._missing_s(self.t_ns) > MISSING_S
        if missing and not coming:  # it has most likely been hit, so its forecast is stale
            return 0.0
        factor = (COMING_FACTOR if coming else 1.0) * (MISSING_FACTOR if missing else 1.0)
        factor *= 1.0 if state[X] < court.LENGTH_M else BEYOND_FACTOR
        factor *= 1.0 if self.credibility.proven else UNPROVEN_FACTOR
        return (BASE_PRIORITY + self.mean_confidence) * factor / math.sqrt(self.flight.excess_variance)

    @property
    def is_serve(self) -> bool:
        if self.is_return or self.bounces_before or not self.flight.launch:
            return False
        return is_like_a_serve(self.flight.launch[0])

    @property
    def _is_placed(self) -> bool:
        """Whether it is a rally shot of the opponent's. One eye's fit has already assumed how deep those land."""
        if not (self.context.conditions.has_net and self._rig.eyes > 1 and (launch := self.flight.launch)):
            return False
        return bool(launch[0][X] > court.NET_X_M and launch[0][VX] < 0 and not self.is_serve)

    def describe(self, intercept: InterceptSettings) -> Keys:
        conditions, flight = self.context.conditions, self.flight
        mean, covariance = flight.state, flight.covariance
        if conditions.may_be_calibrated:
            mean, covariance = weigh_calibration(mean, covariance)
        mean, covariance = own = mean, covariance * (excess := flight.excess_variance)
        if not self.bounces:
            mean, covariance = conditions.launches.reweigh(*own, flight.physics, flight.t_s - flight.t_start_s, excess)
            if self._is_placed:
                mean, covariance = conditions.placement.reweigh(mean, covariance, flight.physics)
        target = self._target(intercept)
        keys, judged = forecast(mean, covariance, own, conditions, self.bounces, self.t_ns, target)
        self._predictions.add(judged, intercept, seen=bool(self.seen))
        for moment in filter(None, map(keys.get, ("landing", "intercept"))):
            moment["t_sigma_ns"] = round(math.hypot(moment["t_sigma_ns"], self._delay_sigma_s * 1e9))
        if not self.bounces:
            self.shot = {name: keys.get(name) for name in ("is_in", "in_probability")}
            self.shot |= {"first_bounce": keys.get("landing"), "is_serve": target.server_y_m is not None}
        if self.contested:
            keys = {"intercept_reason": "changing_course"}
        state, motion = mean.tolist(), covariance[:6, :6]
        keys |= {"position": state[POSITION], "velocity": state[VELOCITY], "spin": state[SPIN]}
        keys |= {"covariance": ((motion + motion.T) / 2).tolist(), "bounces_since_hit": self.bounces}
        if self._heard_elsewhere and not self.seen:
            keys["source"] = "other_camera"
        return super().describe(intercept) | keys | ({} if self.contested and not self.bounces else self.shot)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _in_picture(
    lens: np.ndarray, axes: np.ndarray, ray_m: np.ndarray, velocity_m_s: np.ndarray, covariance: np.ndarray
) -> tuple[float, float, float]:
    """A ball's speed along u and v, and the standard deviation of its place across the line of sight."""
    now, soon, along_m2, total_m2 = np.zeros(3), np.zeros(3), 0.0, 0.0
    for row, column in np.ndindex(3, 3):
        now[row] += axes[row, column] * ray_m[column]
        soon[row] += axes[row, column] * (ray_m[column] + PROBE_S * velocity_m_s[column])
        along_m2 += ray_m[row] * covariance[row, column] * ray_m[column]
        total_m2 += covariance[row, column] * (row == column)
    u_px, v_px = pixel_from_ray(lens, now[0] / now[2], now[1] / now[2])
    u_next, v_next = pixel_from_ray(lens, soon[0] / soon[2], soon[1] / soon[2])
    across_m2 = total_m2 - along_m2 / (ray_m[0] ** 2 + ray_m[1] ** 2 + ray_m[2] ** 2)
    return (u_next - u_px) / PROBE_S, (v_next - v_px) / PROBE_S, math.sqrt(max(0.0, across_m2))
