"""Reads a source on its own thread, and hands over its frames in order, at their own pace, or newest first."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ballsight.camera.source import Fault, Source
from ballsight.geometry.frame import Frame

FAULT_PERIOD_S = 0.1
HEAD_START_NS = 100_000_000  # for the reader, and for other cameras' recordings
READ_AHEAD_BYTES = 50_000_000


class Reader:
    """Owns the source from now on. A live source's unread frame is replaced by a newer one."""

    def __init__(self, source: Source) -> None:
        self._source, self._live = source, source.real_time
        depth = 1 if self._live else min(8, max(2, READ_AHEAD_BYTES // (3 * source.width_px * source.height_px)))
        self._queue: queue.Queue[Frame | Fault | Exception | None] = queue.Queue(depth)
        self._stopping = threading.Event()
        source.t_read_s = time.monotonic()
        self._thread = threading.Thread(target=self._read, name="source", daemon=True)
        self._thread.start()

    def _read(self) -> None:
        item: Frame | Fault | Exception | None = Fault("no_camera")
        while isinstance(item, Frame | Fault) and not self._stopping.is_set():
            try:
                item = self._source.read()
            except Exception as error:  # raised again on the frame loop's thread
                item = error
            self._source.t_read_s = time.monotonic()
            if self._live:
                self._discard()
            self._queue.put(item)

    def _discard(self) -> None:
        with contextlib.suppress(queue.Empty):
            self._queue.get_nowait()

    def take(self, timeout_s: float | None = None) -> Frame | Fault | None:
        """Raises `queue.Empty` after the timeout."""
        item = self._queue.get(timeout=timeout_s)
        if isinstance(item, Exception):
            raise item
        return item

    @property
    def ready(self) -> bool:
        return not self._queue.empty()

    def close(self) -> None:
        self._stopping.set()
        self._discard()
        self._thread.join(2)
        if not self._thread.is_alive():  # closing under a hung read would crash the driver
            self._source.close()


def in_order(reader: Reader) -> Iterator[Frame]:
    while item := reader.take():
        if isinstance(item, Frame):
            yield item


def at_own_pace(
    reader: Reader, capture_delay_ns: int, agree: Callable[[int], int] = lambda shift_ns: shift_ns
) -> Iterator[Frame]:
    """Plays a recording as a camera would: stamped by the host's clock, and skipping what has been overtaken.

    `agree` is told the shift from the recording's stamps to that clock, and may choose another.
    """
    frames = in_order(reader)
    frame = next(frames, None)
    shift_ns = agree(time.monotonic_ns() + HEAD_START_NS - (frame.t_capture_ns if frame else 0))
    while frame:
        due_ns = frame.t_capture_ns + shift_ns
        peeked = reader.ready
        following = next(frames, None) if peeked else None
        if not following or following.t_capture_ns + shift_ns > time.monotonic_ns():
            time.sleep(max(0, due_ns - time.monotonic_ns()) / 1e9)
            yield frame.restamped(due_ns - capture_delay_ns, due_ns)
        frame = following if peeked else next(frames, None)


def unpaced(reader: Reader) -> Iterator[Frame]:
    for frame in in_order(reader):
        yield replace(frame, t_arrival_ns=time.monotonic_ns())


def newest(reader: Reader, fps: float) -> Iterator[Frame | Fault]:
    """A live camera's frames; while there are none, a fault ten times a second."""
    fault, patience_s = Fault("no_camera"), max(FAULT_PERIOD_S, 3 / fps)
    deadline_s = time.monotonic() + patience_s
    while True:
        try:
            item = reader.take(max(0, deadline_s - time.monotonic()))
        except queue.Empty:
            deadline_s = time.monotonic() + FAULT_PERIOD_S
            yield fault
            continue
        if item is None:
            return
        if isinstance(item, Fault):
            fault = item
        else:
            fault, deadline_s = Fault("no_camera"), time.monotonic() + patience_s
            yield item
