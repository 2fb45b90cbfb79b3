"""Keeps an eye on the camera itself: whether it has been knocked, and what the scene says of its set-up."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple

import cv2
import numpy as np

from ballsight.common.giving_way import GivingWay
from ballsight.detect.base_shake import Landmarks
from ballsight.detect.knock import KnockWatch
from ballsight.geometry.frame import Frame
from ballsight.geometry.rig import Aim, Rig
from ballsight.survey.findings import Survey, survey

SURVEY_EVERY_S = 2.0
SURVEY_TAKES_S = 0.5  # a file waits for its survey at this frame and no other, so that it always gives the same states
MAX_SEARCH_EVERY_S = 60.0  # a search of the whole picture is slow, so each one in vain doubles the wait, up to this
KNOCK_SETTLES_S = 0.3  # a jolt is over sooner, and a camera that was knocked has come to rest
MAX_TURN_RAD_S, MAX_SHAKE_RAD_S = 0.3, 0.05  # a rolling shutter bends the lines of a camera that turns faster
# A picture is a stereo pair if it is this many times wider than high, and its halves are this alike in a thumbnail.
PAIR_ASPECT, PAIR_LIKENESS, THUMBNAIL_PX = 2.4, 0.6, (64, 18)


def is_side_by_side(image: np.ndarray) -> bool:
    left, right = np.hsplit(cv2.resize(image, THUMBNAIL_PX, interpolation=cv2.INTER_AREA), 2)
    wide = image.shape[1] > PAIR_ASPECT * image.shape[0]
    return bool(wide and left.std() > 1 and cv2.matchTemplate(left, right, cv2.TM_CCOEFF_NORMED).max() > PAIR_LIKENESS)


class Outlook(NamedTuple):
    camera_moved: bool = False
    checking: bool = False  # the first survey is not yet in
    survey: Survey | None = None  # one that has just come in
    warnings: tuple[str, ...] = ()
    shake: tuple[float, ...] | None = None  # what the pose lacks, as `Rig.shaken` takes it
    shake_sigma_px: float = 0.0
    aim: Aim | None = None  # of a single camera in the last frame, once the lines have shown it


class Lookout:
    """For one camera, which can only be a stereo pair that was given no calibration."""

    knock: KnockWatch | None = None
    _outlook: Outlook | None = None

    def check(self, frame: Frame, rig: Rig | None) -> Outlook:
        if not self._outlook:
            self._outlook = Outlook(warnings=("no_calibration",) * is_side_by_side(frame.image))
        return self._outlook

    def settle(self, frame: Frame, rig: Rig | None) -> None:
        """The work that can wait until the answer is out."""


class _Job(NamedTuple):
    t_ns: int
    future: Future[Survey]


class StereoLookout(Lookout):
    """Surveys a frame now and then, on a thread of its own. With `real_time`, no frame ever waits for that."""

    def __init__(self, *, lines: bool, real_time: bool) -> None:
        self._lines, self._real_time, self._worker = lines, real_time, ThreadPoolExecutor(1, "survey")
        self._job: _Job | None = None
        self._giving_way = GivingWay()
        self._t_surveyed_ns: int | None = None
        self._t_search_ns, self._search_every_s = -(2**63), SURVEY_EVERY_S

    def check(self, frame: Frame, rig: Rig | None) -> Outlook:
        assert rig
        self._giving_way.note_frame()
        if self._t_surveyed_ns is None and not self._job:
            self._start(frame, rig)
        found = self._collect(frame.t_capture_ns)
        return Outlook(checking=self._t_surveyed_ns is None, survey=found)

    def settle(self, frame: Frame, rig: Rig | None) -> None:
        assert rig and self._t_surveyed_ns is not None
        steady = not rig.motion or math.hypot(*rig.motion.rates[3:]) < MAX_TURN_RAD_S
        steady &= rig.shake is None or math.hypot(*rig.shake[3:]) < MAX_SHAKE_RAD_S
        if not self._job and steady and frame.t_capture_ns - self._t_surveyed_ns > SURVEY_EVERY_S * 1e9:
            self._start(frame, rig, can_wait=self._real_time)
        self._giving_way.note_idle()

    def _start(self, frame: Frame, rig: Rig, *, can_wait: bool = False) -> None:
        """The first survey and the one after a knock cannot wait, since no ball is published until they are in."""
        t_ns = frame.t_capture_ns
        if anywhere := t_ns >= self._t_search_ns:
            self._t_search_ns = t_ns + round(self._search_every_s * 1e9)
            self._search_every_s = min(2 * self._search_every_s, MAX_SEARCH_EVERY_S)
        self._job = _Job(t_ns, self._worker.submit(self._survey, frame, rig, anywhere, can_wait))

    def _survey(self, frame: Frame, rig: Rig, anywhere: bool, can_wait: bool) -> Survey:
        """It holds the frame, whose memory would otherwise go back to the camera."""
        with self._giving_way.in_this_thread() if can_wait else nullcontext():
            found = survey(frame.image, frame.up, rig, lines=self._lines, anywhere=anywhere)
        if found.court and rig.shake is not None:  # the pose that is kept is the one without the shake
            found.court.pose = tuple(rig.at_pose(found.court.pose).shaken(-rig.shake).pose.tolist())
            found.assumed_pose = tuple(rig.shaken(-rig.shake).pose.tolist())
        return found

    def _search_soon(self, t_ns: int) -> None:
        self._t_search_ns, self._search_every_s = t_ns, SURVEY_TAKES_S

    def _collect(self, t_ns: int) -> Survey | None:
        if not (job := self._job):
            return None
        due = self._t_surveyed_ns is None or t_ns - job.t_ns >= SURVEY_TAKES_S * 1e9
        if not (job.future.done() if self._real_time else due):
            return None
        self._job, self._t_surveyed_ns = None, job.t_ns
        if (found := job.future.result()).court:
            self._search_soon(t_ns)
        return found


class RidingLookout(StereoLookout):
    def __init__(self, *, lines: bool, real_time: bool) -> None:
        super().__init__(lines=lines, real_time=real_time)
        self._landmarks = Landmarks()

    def check(self, frame: Frame, rig: Rig | None) -> Outlook:
        assert rig
        shake, sigma_px = self._landmarks.check(frame.image, frame.t_capture_ns, rig)
        return super().check(frame, rig)._replace(shake=_plain(shake), shake_sigma_px=sigma_px)

    def settle(self, frame: Frame, rig: Rig | None) -> None:
        assert rig
        self._landmarks.settle(frame.image, frame.t_capture_ns, rig)
        super().settle(frame, rig)


def _plain(shake: np.ndarray | None) -> tuple[float, ...] | None:
    return None if shake is None else tuple(shake.tolist())


class FixedLookout(StereoLookout):
    """It also watches for a knock, after which it has the court searched for until the pose is known again."""

    knock: KnockWatch

    def __init__(self, knock: KnockWatch, *, lines: bool, real_time: bool) -> None:
        super().__init__(lines=lines, real_time=real_time)
        self.knock = self._watch = knock  # the first stays that of the stated pose, for a restart to go by
        self._next_watch: KnockWatch | None = None  # from the frame that is being surveyed after a knock
        self._t_home_ns: int | None = None

    def check(self, frame: Frame, rig: Rig | None) -> Outlook:
        assert rig
        image, t_ns = frame.image, frame.t_capture_ns
        moved = self._watch.check(image, t_ns, rig)
        # A quick survey must not be in before the watch that is to follow it has chosen its corners.
        waiting = self._next_watch and not (self._next_watch.watching or self._next_watch.has_failed)
        _, checking, found, *_ = Outlook() if waiting else super().check(frame, rig)
        if not moved or self._t_home_ns is None:
            self._t_home_ns = t_ns
        if candidate := self._next_watch:
            candidate.check(image, t_ns, rig)
            candidate.settle(image, t_ns, rig)
            if found:
                self._next_watch = None
                if moved and found.court and candidate.watching and not candidate.moved:
                    self._watch, moved, found = candidate, False, found.model_copy(update={"after_knock": True})
                else:
                    found = None
        elif moved:
            found = None  # it may be from before the knock, or from the middle of it
            if self._lines and not self._job and t_ns - self._t_home_ns > KNOCK_SETTLES_S * 1e9:
                self._resurvey(frame, rig)
        return Outlook(moved, checking, found, ("knock_watch_off",) * self._watch.has_failed, _plain(self._watch.shake))

    def _resurvey(self, frame: Frame, rig: Rig) -> None:
        assert self._t_home_ns is not None and self._t_surveyed_ns is not None
        if self._t_surveyed_ns <= self._t_home_ns:
            self._search_soon(frame.t_capture_ns)
        if frame.t_capture_ns >= self._t_search_ns:
            self._next_watch = KnockWatch()
            self._start(frame, rig)

    def settle(self, frame: Frame, rig: Rig | None) -> None:
        assert rig
        self._watch.settle(frame.image, frame.t_capture_ns, rig)
        super().settle(frame, rig)
