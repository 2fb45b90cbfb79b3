"""Chooses a camera's exposure and gain from its pictures. Its own automatic would smear the ball in poor light."""

import math

import numpy as np

MAX_EXPOSURE_US = 4000  # a ball at 20 m/s is then smeared by a little more than its width
# From the brightest scene to the darkest, as exposure and gain: first less noise, then less blur, then any picture.
LADDER = np.array([(170, 0), (2000, 0), (2000, 60), (MAX_EXPOSURE_US, 60), (MAX_EXPOSURE_US, 100)], float)
FIRST_RUNG = 2
STOPS_PER_GAIN = 0.04  # roughly; it sets only how quickly the picture settles
COURT_LEVEL = 135  # in its brightest channel; a ball is far brighter than the court, and must not burn out
# In stops, which are doublings of light. The slack is wider than the camera's smallest step, and than flicker.
SLACK_STOPS, MAX_STEP_STOPS, STOPS_PER_LOG = 0.55, 1.0, 2.2 / math.log(2)
SETTLED_STOPS = 0.25  # once it adjusts it goes this near, since at the slack's edge any flicker would start it again
EVERY_S = 0.25  # a new setting shows only some frames later
METERED_S = 0.045  # the frames of this last part are averaged, since one alone would catch the same phase of a flicker
SPARSENESS = 16


class AutoExposure:
    """What the user has set stays as it is, and the other makes up for it as far as it can."""

    def __init__(self, exposure_us: float | None, gain: float | None) -> None:
        self._ladder = LADDER.copy()
        for column, given in enumerate((exposure_us, gain)):
            if given is not None:
                self._ladder[:, column] = given
        self._rungs = np.log2(self._ladder[:, 0]) + STOPS_PER_GAIN * self._ladder[:, 1]
        self._stops = self._wanted_stops = float(self._rungs[FIRST_RUNG])
        self._short_stops, self._adjusting, self._levels = 0.0, True, list[float]()
        self._t_ns: int | None = None

    @property
    def exposure_us(self) -> float:
        return float(2 ** np.interp(self._stops, self._rungs, np.log2(self._ladder[:, 0])))

    @property
    def gain(self) -> float:
        return float(np.interp(self._stops, self._rungs, self._ladder[:, 1]))

    def meter(self, image: np.ndarray, t_ns: int) -> None:
        """By the lower half, which is court whether the sky is white or black."""
        since_s = math.inf if self._t_ns is None else (t_ns - self._t_ns) / 1e9
        if since_s > EVERY_S - METERED_S:
            self._levels.append(float(np.median(image[len(image) // 2 :: SPARSENESS, ::SPARSENESS].max(axis=2))))
        if since_s < EVERY_S:
            return
        short_stops = STOPS_PER_LOG * math.log(COURT_LEVEL / max(1.0, float(np.mean(self._levels))))
        self._t_ns, self._levels = t_ns, []
        # What this reading and the last agree on, since one alone may have caught a passing player.
        short_stops, self._short_stops = sorted((0.0, self._short_stops, short_stops))[1], short_stops
        self._adjusting = abs(short_stops) > (SETTLED_STOPS if self._adjusting else SLACK_STOPS)
        if self._adjusting:
            step_stops = np.clip(short_stops, -MAX_STEP_STOPS, MAX_STEP_STOPS)
            self._wanted_stops = float(np.clip(self._stops + step_stops, self._rungs[0], self._rungs[-1]))

    def advance(self) -> bool:
        """Whether the camera needs new settings."""
        changed, self._stops = self._wanted_stops != self._stops, self._wanted_stops
        return changed
