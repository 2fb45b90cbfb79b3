"""Logs the tracebacks of a loop's failures, without repeating one for every frame."""

import logging
import traceback
from collections import Counter

log = logging.getLogger(__name__)

REPEAT_EVERY = 600  # failures: ten seconds of them at 60 fps


class TracebackLog:
    def __init__(self) -> None:
        self._counts = Counter[tuple[type, str, int | None]]()

    def report(self, what: str, error: Exception) -> None:
        """Compiled code wraps an interrupt in another error, which must still stop the program."""
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, KeyboardInterrupt):
                raise KeyboardInterrupt from error
        origin = traceback.extract_tb(error.__traceback__)[-1]
        if self._counts[key := (type(error), origin.filename, origin.lineno)] % REPEAT_EVERY == 0:
            log.error("%s failed", what, exc_info=error)
        self._counts[key] += 1
