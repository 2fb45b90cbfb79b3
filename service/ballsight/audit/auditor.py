"""Keeps the verdict on a set-up, and the corrections to it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ballsight.audit.flight_audit import Finding, FlightAudit
from ballsight.audit.mount_trim import MountTrim
from ballsight.audit.rebounds import GroundCheck
from ballsight.audit.survey_audit import calibration_finding, imu_finding
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Detection
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.rig import Rig, poses_apart
from ballsight.survey.findings import CourtCheck, Survey

# The lines contradict a pose that is further off than this, and than this many of their own standard deviations.
SAME_M, SAME_DEG, SAME_SIGMAS = 0.02, 0.1, 3.0
LINES_OFFSET_SIGMA_PX = 0.05  # of the disparity offset that the lines give
OFFSET_SURVEYS = 10  # the offsets are the mean of about so many, since they drift only with the temperature
MAX_BASE_TILT_DEG = 45.0
# On a base one survey cannot tell the mount's error from the odometry's. A pose is wrong beyond these, plus three of
# the odometry's standard deviations, plus how far the base moves in this time.
RIDING_M, RIDING_DEG, RIDING_SIGMAS, RIDING_LAG_S = 0.05, 0.15, 3.0, 0.02


class RigChange(NamedTuple):
    offset_px: float = 0.0  # how much more disparity offset the rigs now allow for
    new_sigma_px: float | None = None  # of that offset, if what was learnt with the earlier rigs no longer holds


class Auditor:
    """For a camera with no pose, of which there is nothing to check."""

    @property
    def finding(self) -> Finding | None:
        return None

    @property
    def warnings(self) -> tuple[str, ...]:
        return ()

    def corrected(self, rig: Rig | None) -> Rig | None:
        return rig

    def check_rig(self, rig: Rig | None) -> None:
        """Of each frame, as its mount has it."""

    def take_survey(self, survey: Survey, rig: Rig | None) -> RigChange:
        return RigChange()

    def watch(self, view: Viewpoint, detections: Sequence[Detection]) -> GroundCheck | None:
        return None

    def health(self, learnt: Mapping[str, Any]) -> Mapping[str, Any]:
        """`learnt` is what the tracker has to say."""
        return learnt


class _StereoAuditor(Auditor, ABC):
    def __init__(self, settings: Settings) -> None:
        self._settings, self._flights = settings, FlightAudit(settings)
        self._calibration: Finding | None = None
        self._pose: Finding | None = None
        self._correction: tuple[float, float] | None = None  # metres and degrees, if it is worth a warning
        self._offsets, self._courts_seen, self._lines_agree = np.zeros(4), 0, False
        self._eyes_checked: bool | None = None  # None until the first survey
        self._suspect = True  # the last survey found the calibration wrong; the first needs no second opinion

    @property
    def finding(self) -> Finding | None:
        return self._calibration or self._pose or self._flights.finding

    @property
    def warnings(self) -> tuple[str, ...]:
        return ("eyes_unchecked",) * (self._eyes_checked is False) + ("pose_corrected",) * bool(self._correction)

    def watch(self, view: Viewpoint, detections: Sequence[Detection]) -> GroundCheck | None:
        return self._flights.watch(view, detections, pose_known=self._lines_agree)

    def take_survey(self, survey: Survey, rig: Rig | None) -> RigChange:
        assert rig
        if survey.after_knock:  # all that was confirmed before is void
            self._lines_agree, self._suspect, self._courts_seen = False, True, 0
        wrong = calibration_finding(survey, rig.calibration)
        self._eyes_checked = bool(self._eyes_checked or survey.eyes or survey.court)
        if wrong or survey.eyes or survey.court:
            self._calibration, self._suspect = wrong if self._suspect else None, bool(wrong)
        if wrong:
            return RigChange()
        renewed, before_px = self._judge_pose(survey, rig), self._offsets[0]
        if seen := survey.court:
            renewed |= not self._courts_seen
            self._courts_seen += 1
            self._offsets += (seen.offsets - self._offsets) / min(self._courts_seen, OFFSET_SURVEYS)
        elif survey.eyes and not self._offsets.any():  # only once, since the tracker learns what is left
            self._offsets[1] = survey.eyes.row_offset_px
        if not renewed:
            return RigChange(self._offsets[0] - before_px)
        self._flights = FlightAudit(self._settings)
        return RigChange(new_sigma_px=LINES_OFFSET_SIGMA_PX)

    @abstractmethod
    def _judge_pose(self, survey: Survey, rig: Rig) -> bool:
        """Whether it has changed the pose."""

    def health(self, learnt: Mapping[str, Any]) -> Mapping[str, Any]:
        by_bounces = "bounces" if self._flights.confirms_ground else "nothing"
        correction_m, correction_deg = self._correction or (None, None)
        return {
            **learnt,
            "disparity_offset_px": learnt["disparity_offset_px"] + self._offsets[0],
            "row_offset_px": learnt["row_offset_px"] + self._offsets[1],
            "pose_checked_by": "lines" if self._lines_agree else by_bounces,
            "pose_correction_m": correction_m,
            "pose_correction_deg": correction_deg,
        }


class FixedAuditor(_StereoAuditor):
    """The lines determine a fixed camera's pose, so it puts a wrong one right."""

    def __init__(self, settings: Settings, stated: Rig) -> None:
        super().__init__(settings)
        self._stated = self._rig = stated
        self._last_court: CourtCheck | None = None
        self._imu_suspect = True

    def corrected(self, rig: Rig | None) -> Rig:
        return self._rig

    def take_survey(self, survey: Survey, rig: Rig | None) -> RigChange:
        change = super().take_survey(survey, rig)
        self._rig = self._rig.with_offsets(*self._offsets)
        return change

    def _judge_pose(self, survey: Survey, rig: Rig) -> bool:
        tilted = imu_finding(survey) if not self._lines_agree else None
        self._pose, self._imu_suspect = tilted if self._imu_suspect else None, bool(tilted)
        if not (seen := survey.court):
            return False
        last, self._last_court, first, self._lines_agree = self._last_court, seen, not self._lines_agree, True
        # A pose that the lines have confirmed is given up only for two surveys in a row: one may have caught a jolt.
        if not first and (_is_at(seen, self._rig.pose) or not (last and _is_at(seen, last.pose))):
            return False
        before, agrees = self._rig, _is_at(seen, self._stated.pose)
        self._correction = None if agrees else poses_apart(seen.pose, self._stated.pose)
        # Even an error too small to warn of moves the ground, which the filter would learn as a disparity offset.
        sharp = seen.fit.position_sigma_m < SAME_M and seen.fit.angle_sigma_deg < SAME_DEG
        self._rig = self._stated.at_pose(seen.pose) if sharp or not agrees else self._stated
        return not _is_at(seen, before.pose)


class RidingAuditor(_StereoAuditor):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._toppled, self._was_off, self._trim = False, True, MountTrim()

    @property
    def finding(self) -> Finding | None:
        return _TOPPLED if self._toppled else super().finding

    def corrected(self, rig: Rig | None) -> Rig | None:
        return rig and self._trim.applied(rig).with_offsets(*self._offsets)

    def check_rig(self, rig: Rig | None) -> None:
        self._toppled = bool(
            rig and rig.motion and rig.motion.rotation[2, 2] < math.cos(math.radians(MAX_BASE_TILT_DEG))
        )

    def _judge_pose(self, survey: Survey, rig: Rig) -> bool:
        if not (survey.court and (motion := rig.motion)):
            return False
        apart_m, apart_deg = poses_apart(survey.court.pose, survey.assumed_pose)
        sigmas = np.linalg.norm(motion.covariance_root, axis=1)
        allowed_m = RIDING_M + RIDING_SIGMAS * sigmas[:3].max() + RIDING_LAG_S * math.hypot(*motion.rates[:3])
        allowed_deg = RIDING_DEG + math.degrees(
            RIDING_SIGMAS * sigmas[3:].max() + RIDING_LAG_S * math.hypot(*motion.rates[3:])
        )
        off = apart_m > allowed_m or apart_deg > allowed_deg
        advice = (
            f"The court's lines put the camera {apart_m:.2f} m and {apart_deg:.1f} degrees from where its mount "
            "and the base's poses do. Check the base's localisation, or calibrate the mount again."
        )
        self._pose = Finding("bad_pose", advice) if off and self._was_off else None
        self._was_off, self._lines_agree = off, not off
        if not off:
            self._trim.learn(survey.court.pose, survey.assumed_pose, motion)
            lift_m, turn_deg = abs(self._trim.lift_m), math.degrees(math.hypot(*self._trim.turn_rad))
            self._correction = (lift_m, turn_deg) if lift_m > SAME_M or turn_deg > SAME_DEG else None
        return False


_TOPPLED = Finding(
    "bad_pose",
    "The base's poses have it on its side or upside down. Send the quaternion in the order x, y, z, w, with z up.",
)


def _is_at(seen: CourtCheck, pose: Sequence[float] | np.ndarray) -> bool:
    apart_m, apart_deg = poses_apart(seen.pose, pose)
    allowed_m, allowed_deg = SAME_SIGMAS * seen.fit.position_sigma_m, SAME_SIGMAS * seen.fit.angle_sigma_deg
    return apart_m < max(SAME_M, allowed_m) and apart_deg < max(SAME_DEG, allowed_deg)
