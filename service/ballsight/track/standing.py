"""Whether another camera's sightings may be used, and if not, why."""

import math

from ballsight.common.errors import WELL
from ballsight.flight import model
from ballsight.flight.conditions import Conditions
from ballsight.geometry.optics import StoredCalibration
from ballsight.geometry.reports import CameraReport
from ballsight.geometry.rig import Rig, court_from_camera
from ballsight_proto import CameraHealth

UNHEARD_S = 0.3
MAX_LATE_S, MAX_EARLY_S = 0.2, 0.1  # against the main camera's newest frame; a flight is not carried further
# The share of its sightings that fit the main camera's ball is kept over this many. Between the two shares it stays as
# it is, so that it does not flicker.
VOTES_KEPT, DISAGREES, AGREES = 15, 0.3, 0.85
_ADVICE = {
    "unheard": "Nothing comes from it. Its video has ended, its program has stopped, or its address or key is wrong.",
    "slow": f"Its sightings come more than {MAX_LATE_S:g} s late. Check its computer's load, and the network.",
    "bad_timing": "Its frames are stamped after the main camera's. Check both cameras' capture_delay_ms.",
    "wrong_origin": "One camera is live and the other is not. Give both cameras, or both recordings.",
    "disagrees": "It sees the ball elsewhere than the main camera does. Run ballsight calibrate court for both.",
}


class Standing:
    def __init__(self, first_error: int, live: bool) -> None:
        self.first_error, self.errors = first_error, slice(first_error, first_error + model.POSE_ERRORS)
        self._live, self._agreement, self.disagrees = live, (AGREES + DISAGREES) / 2, False
        self._fault: str | None = "unheard"
        self._advice: str | None = None
        self._t_heard_ns = -(2**63)
        self._late_s: float | None = None
        self._optics: tuple[StoredCalibration, Rig] | None = None

    def take(self, t_ns: int, report: CameraReport) -> Rig | None:
        """Where the camera was for this report, if its sightings may be compared with the tracks."""
        self._t_heard_ns, self._advice = t_ns, report.advice
        self._late_s = late_s = None if report.t_capture_ns is None else (t_ns - report.t_capture_ns) / 1e9
        if (report.origin == "live") != self._live:
            self._fault = "wrong_origin"
        elif report.status not in WELL or late_s is None:
            self._fault = report.status
        else:
            self._fault = "slow" if late_s > MAX_LATE_S else "bad_timing" if late_s < -MAX_EARLY_S else None
        if self._fault or not (report.calibration and report.pose):
            return None
        if not self._optics or self._optics[0] != report.calibration:
            optics = report.calibration.restored()
            rig = Rig.at(optics, optics.translation_m, court_from_camera(0, 0, 0), optics.row_time_us)
            self._optics = report.calibration, rig
        return self._optics[1].with_offsets(*report.offsets_px).at_pose(report.pose)

    def vote(self, fits: bool) -> None:
        self._agreement += (fits - self._agreement) / VOTES_KEPT
        self.disagrees = self._agreement < (AGREES if self.disagrees else DISAGREES)

    def condemn(self) -> None:
        self._agreement, self.disagrees = 0.0, True

    def health(self, t_ns: int, conditions: Conditions) -> CameraHealth:
        heard, errors = t_ns - self._t_heard_ns < UNHEARD_S * 1e9, conditions.mean[self.errors].tolist()
        status = (self._fault or ("disagrees" if self.disagrees else "ok")) if heard else "unheard"
        return CameraHealth(
            status=status,
            heard=heard,
            advice=(heard and self._advice) or _ADVICE.get(status),
            delay_ms=1e3 * self._late_s if heard and self._late_s is not None else None,
            time_offset_ms=1e3 * errors[model.LAG_S],
            turn_deg=math.degrees(math.hypot(*errors[: model.ZOOM]) / 1e3),
            disparity_offset_px=errors[model.OTHER_DISPARITY_PX],
        )
