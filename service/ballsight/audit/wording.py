"""Puts into words what a run's states say of its set-up."""

from collections import Counter

from ballsight.common.errors import WELL
from ballsight_proto import BallState, Health

STARTING_FRAMES = 3  # another camera cannot have been heard before
_WARNINGS = {
    "knock_watch_off": "The picture has too few steady corners, so a knock to the camera would not be noticed.",
    "eyes_unchecked": "The pictures have too little detail to check the eyes against the calibration.",
    "no_calibration": "The pictures look like a stereo pair, and there is no calibration: set camera.calibration.",
}
_OTHER_WARNINGS = {
    "dropping_frames": "Frames are being dropped: stop other programs, or choose a smaller size or rate.",
    "states_expired": "States have expired by the time they are sent: stop other programs, or choose a smaller size.",
    "recording_stopped": "The recording has stopped: check the disk.",
    "exposure_not_set": "The camera chooses its own exposure, which may smear the ball.",
}
_FAULTS = {
    "no_camera": "No frames come. Check the camera's cable and power.",
    "bad_frames": "The camera's frames are corrupt or frozen. Replug it, into a USB 3 port of its own.",
    "inference_error": "The detector failed. The service's log has the cause.",
    "internal_error": "The tracker failed. Please report the traceback in the service's log.",
    "no_pose": "The base's poses are missing, old or too uncertain. Check the program that sends them.",
    "camera_moved": "The camera has been knocked. Let it see the court's lines, or put it back.",
}
_CHECKED_BY = {
    "bounces": "The court's lines were not found. Bounces confirm the camera's height and pitch, "
    "but its yaw and its place on the ground are unchecked.",
    "nothing": "The court's lines were not found, so the camera's yaw and its place on the ground are unchecked. "
    "Too few bounces have confirmed its height and pitch.",
}


def warning_sentences(health: Health) -> dict[str, str]:
    """By name, for the warnings that come from the pictures. The camera's own are logged where they arise."""
    sentences = {name: _WARNINGS[name] for name in health.warnings if name in _WARNINGS}
    if health.pose_correction_m is not None:
        sentences["pose_corrected"] = (
            f"The court's lines put the camera {health.pose_correction_m:.2f} m and {health.pose_correction_deg:.1f} "
            "degrees from its stated pose, so the pose from the lines is used. "
            "Run ballsight calibrate court to save it."
        )
    return sentences


def advice_for(state: BallState) -> str | None:
    """What to do about its fault, if it has one."""
    return (state.health and state.health.advice) or _FAULTS.get(state.status)


def warnings_in_words(state: BallState) -> list[str]:
    if not (health := state.health):
        return []
    sentences = {name: _OTHER_WARNINGS.get(name, f"Warning: {name}.") for name in health.warnings}
    cameras = [(name, one) for name, one in health.cameras.items() if one.status != "ok"]
    set_aside = [f"The camera {name} is set aside as {one.status}. {one.advice or ''}".strip() for name, one in cameras]
    return [*(sentences | warning_sentences(health)).values(), *set_aside]


class RunReport:
    def __init__(self) -> None:
        self._faults: Counter[str] = Counter()
        self._advice: dict[str, str] = {}
        self._warnings: dict[str, str] = {}
        self._checked_by: str | None = None
        self._cameras: Counter[tuple[str, str, str]] = Counter()

    def note(self, state: BallState) -> None:
        if state.status not in (*WELL, "checking"):
            self._faults[state.status] += 1
            self._advice[state.status] = advice_for(state) or ""
        if health := state.health:
            self._warnings |= warning_sentences(health)
            self._checked_by = health.pose_checked_by
            for name, camera in health.cameras.items():
                self._cameras[name, camera.status, camera.advice or ""] += 1

    def sentences(self) -> list[str]:
        faults = [
            f"{frames} frames had the fault {status}. {self._advice.get(status, '')}".strip()
            for status, frames in self._faults.items()
        ]
        unchecked = [_CHECKED_BY[self._checked_by]] if self._checked_by in _CHECKED_BY else []
        faults += [
            f"For {frames} frames the camera {name} was set aside as {status}. {advice}".strip()
            for (name, status, advice), frames in self._cameras.items()
            if status != "ok" and frames > STARTING_FRAMES
        ]
        return [*faults, *self._warnings.values(), *unchecked]
