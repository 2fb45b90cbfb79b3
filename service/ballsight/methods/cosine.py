"""Eagle Vision's nearest stored throw, by cosine similarity, for each axis apart."""

from collections.abc import Sequence

import numpy as np

from ballsight.methods.prediction import Predictor


def _along(throw: np.ndarray, axis: int, times_s: np.ndarray) -> np.ndarray:
    """Past its end a throw goes straight on."""
    (t_before_s, before), (t_end_s, end) = throw[[max(0, len(throw) - 4), -1]][:, [0, 1 + axis]]
    onward = np.maximum(times_s - t_end_s, 0) * (end - before) / (t_end_s - t_before_s)
    places: np.ndarray = np.interp(times_s, throw[:, 0], throw[:, 1 + axis]) + onward
    return places


class Cosine(Predictor):
    def __init__(self, throws: Sequence[np.ndarray]) -> None:
        super().__init__()
        self._throws = throws

    def ahead(self, times_s: np.ndarray) -> np.ndarray:
        seen_s, places = np.array([p.t_s for p in self.points]), np.array([p.place for p in self.points])
        columns = []
        for axis, own in enumerate(places.T):
            stored = np.array([_along(throw, axis, seen_s) for throw in self._throws])
            best = int(np.argmax(stored @ own / (np.linalg.norm(stored, axis=1) + 1e-12)))
            # The measure is blind to scale, so the match is moved to where this ball is.
            columns.append(_along(self._throws[best], axis, times_s) + (own - stored[best])[-3:].mean())
        return np.column_stack(columns)
