"""Notices a picture that repeats the last one, even after compression has changed it a little."""

import numpy as np

from ballsight.detect.motion import largest_change

# A repeated picture changes by fewer grey levels than this, and by less than this share of the last real change.
REPEAT_LEVELS, REPEAT_SHARE = 20, 1 / 3
MAX_REPEAT_S = 0.13  # a picture that stays the same for longer shows a scene that has come to rest


class RepeatCheck:
    def __init__(self, image: np.ndarray, t_ns: int) -> None:
        self._last_new = image
        self._change, self._t_new_ns, self._row = 0, t_ns, 0

    def repeats(self, image: np.ndarray, t_ns: int, *, eyes: int = 1) -> bool:
        """One eye of a pair is enough, and there every second row."""
        enough, top = round(REPEAT_LEVELS / REPEAT_SHARE), self._row  # what moved last time is still near that row
        change, self._row = largest_change(image, self._last_new, enough, eyes, top)
        if change < min(REPEAT_LEVELS, REPEAT_SHARE * self._change) and t_ns - self._t_new_ns < MAX_REPEAT_S * 1e9:
            return True
        self._last_new, self._change, self._t_new_ns = image, change, t_ns
        return False
