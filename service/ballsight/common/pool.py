"""Reuses the memory of frames, since fresh pages cost time."""

import weakref

import numpy as np

LIVE_FRAMES = 8  # up to four in the history, one in work, one waiting, one being read, one spare


class FramePool:
    def __init__(self, height_px: int, width_px: int, count: int = LIVE_FRAMES) -> None:
        self.shape = (height_px, width_px, 3)
        self.memory = np.full((count, height_px * width_px * 3), 0, np.uint8)
        self._free = list(range(count))

    def take(self) -> np.ndarray:
        """An image that nobody else holds, nor any view of it. It is a new one if the pool is used up."""
        if not self._free:
            return np.empty(self.shape, np.uint8)
        slot = self._free.pop()
        # Through a memoryview, so that every view keeps this array alive and not merely the pool.
        flat = np.frombuffer(self.memory[slot].data, np.uint8)
        weakref.finalize(flat, self._free.append, slot)
        return flat.reshape(self.shape)
