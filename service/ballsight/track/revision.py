"""The optional last stages of a frame, such as another predictor or a marked wall."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ballsight.config.settings import InterceptSettings
from ballsight.geometry.frame import Detection
from ballsight.geometry.mount import Viewpoint
from ballsight_proto import Ball


class TrackedFrame(NamedTuple):
    """What a reviser may know of a frame."""

    view: Viewpoint
    intercept: InterceptSettings
    measured: Sequence[Detection]  # of the ball in play
    detections: Sequence[Detection]  # all of them


class Reviser(ABC):
    @abstractmethod
    def revise(self, frame: TrackedFrame, ball: Ball | None) -> Ball | None:
        """The ball in play, as it should be published."""

    def finish(self) -> None:
        """No more frames will come."""
