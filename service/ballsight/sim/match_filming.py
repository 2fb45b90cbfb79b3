"""Films a match, on a day with shake, flickering lamps or rain."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from ballsight.sim.filming import SimSource
from ballsight.sim.hardships import intruder
from ballsight.sim.match import Match
from ballsight.sim.rally import Rally

SHAKE_HZ = np.array([[2.3, 7.9], [3.1, 11.3]])  # a mast's sway and a motor's tremor, across and down
LAMPS_HZ = 100.0
ENDLESS = 2**62


class MatchSim(SimSource):
    def __init__(self, match: Match, settings: Settings, seed: int) -> None:
        super().__init__(Rally(seed, match.flights), settings.camera, endless=True)
        self._match, self._day, self._weather = match, settings.sim, np.random.default_rng(seed)
        self.rally_frames = ENDLESS

    def film(self, index: int, t_capture_ns: int, t_arrival_ns: int | None = None) -> Frame:
        t_s, day = index / self.fps, self._day
        drops = [intruder(self._weather, "rain", t_s) for _ in range(self._weather.poisson(day.rain_per_s / self.fps))]
        falling = [drop for drop in (*self.rally.strays, *drops) if drop.t_end_s > t_s]
        self.rally = replace(self.rally, shots=self._match.flights, strays=tuple(falling))
        image = self.render(index)
        if day.shake_px:
            shift = np.c_[np.eye(2), day.shake_px * np.sin(2 * math.pi * SHAKE_HZ * t_s).sum(axis=1)]
            image = cv2.warpAffine(image, shift, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        if day.flicker:
            rows_s = t_s + np.array([self.rig.row_delay_s(row) for row in range(len(image))])
            gains = (1 + day.flicker * np.sin(2 * math.pi * LAMPS_HZ * rows_s)).astype(np.float32)
            image = cv2.convertScaleAbs(image * gains[:, None, None])
        return Frame(image, index, t_capture_ns, t_arrival_ns, self.calibration)
