"""Reads a whole session once, and keeps what its report needs."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from ballsight.app.options import is_recording
from ballsight.audit.wording import RunReport
from ballsight.common.errors import WELL, InputError
from ballsight.common.process import no_automatic_collection
from ballsight.record import layout
from ballsight.record.reader import Recording
from ballsight.tools.report.shots import ShotLog
from ballsight_proto import Ball, BallState

log = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 1_000_000
Noted = tuple[BallState, tuple[str, ...]]


class _PathlessBall(Ball):
    model_config = ConfigDict(validate_by_name=False)
    path: None = Field(None, validation_alias="unread")


class _SlimState(BallState):
    """Without the parts that take the longest to read, and that no report needs."""

    model_config = ConfigDict(validate_by_name=False)
    ball: _PathlessBall | None = None
    others: tuple[Ball, ...] = Field((), validation_alias="unread")


class Session:
    """Times are seconds from its first frame."""

    def __init__(self, path: Path) -> None:
        self.recording = Recording(path) if is_recording(str(path)) else None
        self.log, self.set_up = ShotLog(), RunReport()
        self.latencies_ms, self.sent_s = array("f"), array("f")
        self.dropped: Counter[int] = Counter()  # by second
        self.faults: dict[str, set[int]] = {}
        self.notes: list[tuple[float, str]] = []
        self.messages, self.duration_s, self._frames_dropped = 0, 0.0, 0
        self._t_first_ns: int | None = None
        with no_automatic_collection():  # it would take longer than the reading
            for state, notes in _recorded(self.recording) if self.recording else _lines(path):
                self._take(state, notes)
        if not self.messages:
            raise InputError(f"{path} has no states: give a recording, or what ballsight track wrote")
        self.log.finish(self.notes)

    def _take(self, state: BallState, notes: tuple[str, ...]) -> None:
        self.log.note(state)
        self.set_up.note(state)
        if (t_ns := state.t_publish_ns if state.t_capture_ns is None else state.t_capture_ns) is not None:
            self._t_first_ns = t_ns if self._t_first_ns is None else self._t_first_ns
            self.duration_s = max(self.duration_s, (t_ns - self._t_first_ns) / 1e9)
        self.messages, t_s = self.messages + 1, self.duration_s
        self.notes += [(t_s, text) for text in notes]
        if state.t_publish_ns and state.t_arrival_ns:
            self.latencies_ms.append((state.t_publish_ns - state.t_arrival_ns) / 1e6)
            self.sent_s.append(t_s)
        if state.health and state.health.frames_dropped > self._frames_dropped:
            self.dropped[int(t_s)] += state.health.frames_dropped - self._frames_dropped
            self._frames_dropped = state.health.frames_dropped
        if state.status not in (*WELL, "checking"):
            self.faults.setdefault(state.status, set()).add(int(t_s))


def _recorded(recording: Recording) -> Iterator[Noted]:
    for entry in recording.entries(only=(layout.STATE, layout.NOTE), model=_SlimState):
        yield entry.state, tuple(entry.notes)


def _lines(path: Path) -> Iterator[Noted]:
    try:
        with path.open("rb") as file:
            encoding = "utf-16" if file.read(2) == b"\xff\xfe" else "utf-8-sig"  # PowerShell's > writes the first
        with path.open(encoding=encoding, errors="replace") as file:
            run_id, last_seq = None, -1
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if not line.strip():
                    continue
                state = _SlimState.model_validate_json(line)
                if (run_id or state.run_id) != state.run_id or state.seq <= last_seq:
                    raise InputError(f"{path}, line {number}: another run starts here; report each from its own file")
                run_id, last_seq = state.run_id, state.seq
                yield state, ()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): check the path") from error
    except ValidationError as error:
        if last_seq >= 0 and not line.endswith("\n") and len(line) < MAX_LINE_CHARACTERS:
            log.warning("%s is cut short in line %d: it was read up to there", path, number)
            return
        raise InputError(
            f"{path}, line {number} is not a ballsight state: give an MCAP recording, or what ballsight track wrote"
        ) from error
