"""Chooses the device, and the way of finding balls on it. Another method is imported only if it is chosen."""

import logging
from pathlib import Path
from typing import NamedTuple

from ballsight.common.errors import InputError
from ballsight.config.choices import SEARCHES
from ballsight.config.settings import DetectorSettings, Settings
from ballsight.detect.devices import choose_device
from ballsight.detect.model_file import shipped_model
from ballsight.detect.recolouring import recolouring_for
from ballsight.detect.search import Search
from ballsight.detect.whole_picture import WholePicture
from ballsight.detect.window_network import WindowNetwork
from ballsight.detect.window_search import WindowSearch

log = logging.getLogger(__name__)


class SearchPlan(NamedTuple):
    detector: DetectorSettings
    ball_colour: str | None
    device: str
    network: WindowNetwork
    name: str  # `full` or `windows` for the default detector; else the detector's own

    def make(self, width_px: int, height_px: int) -> Search:
        """For eyes of this size."""
        settings, recolouring = self.detector, recolouring_for(self.ball_colour)
        other_device = "cpu" if self.device == "cpu" else "cuda"  # only the windows' graph is built for TensorRT
        search: Search
        if self.name in SEARCHES:
            model = yolobr_model(settings)
            whole = WholePicture(model, other_device, recolouring, width_px, height_px) if self.name == "full" else None
            search = WindowSearch(self.network, recolouring, whole)
        else:
            from ballsight.methods.detectors import make_search

            search = make_search(settings, self.ball_colour, other_device)
        if not (settings.verify or settings.name == "two-stage"):
            return search
        from ballsight.methods.verifier import Verified

        return Verified(search, settings.verifier or shipped_model("verifier"), other_device)


def yolobr_model(settings: DetectorSettings) -> Path:
    return (settings.name == "yolobr" and settings.model) or shipped_model()


def plan_search(whole: Settings, device: str, search: str | None) -> SearchPlan:
    settings = whole.detector
    if search and settings.name != "yolobr":
        raise InputError(f"--search is the default detector's, and {settings.name} has one way only: leave it out")
    chosen, reason, network = choose_device(device, yolobr_model(settings))
    if device == "auto":
        log.info("device auto chose %s: %s", chosen, reason)
    name = (search or "windows") if settings.name == "yolobr" else settings.name
    return SearchPlan(settings, whole.ball.colour, chosen, network, name)
