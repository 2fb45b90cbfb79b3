"""What every way of finding balls offers to the detection stage."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ballsight.detect.history import History
from ballsight.geometry.frame import NOWHERE, BoxPx, Detection, Hint


class Search(ABC):
    @abstractmethod
    def search(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        """The balls in the newest frame, strongest first."""

    def search_near(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        """The same, but it may leave those that are far from any hint to `explore`."""
        history.fill()
        return self.search(history, hints)

    def explore(
        self, history: History, hints: Sequence[Hint], likely: BoxPx = NOWHERE, *, hurry: bool = False
    ) -> list[Detection]:
        """What `search_near` left for later. These hints are further ones.

        Most new balls start in `likely`. In a `hurry`, it looks at the hints alone.
        """
        return []

    def look_again(self, history: History, hints: Sequence[Hint]) -> list[Detection]:
        """A few more places in the same frame, if it was not searched whole."""
        return []

    def restart(self, history: History) -> None:
        """Forget the past."""

    def settle(self, history: History) -> None:
        """The work that can wait until the answer is out."""
