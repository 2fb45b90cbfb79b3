"""Replays the base's poses from JSON lines."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from ballsight.common.errors import InputError, first_problem
from ballsight.common.files import read_text
from ballsight.geometry.frame import Frame
from ballsight_proto import BasePose

MAX_FILE_BYTES = 500_000_000
MAX_AT_ONCE = 2000  # a frame needs only the last few, however long before it the file starts
LEAD_NS = 30_000_000  # a live frame arrives about this late, with the poses up to then


class PoseFile(Sequence[BasePose]):
    """In the order of time. Each is parsed again when asked for, since an object takes ten times its text."""

    def __init__(self, path: Path) -> None:
        self._text, rows = read_text(path, "pose file", MAX_FILE_BYTES), array("q")
        for match in re.finditer(r"\S[^\r\n]*", self._text):
            try:
                rows.extend((BasePose.model_validate_json(match[0]).t_ns, *match.span()))
            except ValidationError as error:
                line, cause = len(self._text[: match.end()].splitlines()), first_problem(error)
                raise InputError(f"{path}, line {line}: {cause}; write one pose a line, as JSON") from error
        if not rows:
            raise InputError(f"{path} has no pose: write one a line, as JSON")
        table = np.frombuffer(rows, np.int64).reshape(-1, 3)
        table = table[np.argsort(table[:, 0], kind="stable")]
        self.instants_ns, self._spans = table[:, 0].copy(), table[:, 1:]

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        return BasePose.model_validate_json(self._text[slice(*self._spans[index])])


def with_poses(frames: Iterable[Frame], poses: PoseFile) -> Iterator[Frame]:
    given, overlapped, instants_ns = 0, False, poses.instants_ns
    for frame in frames:
        seen, due = instants_ns.searchsorted((frame.t_capture_ns, frame.t_capture_ns + LEAD_NS), "right").tolist()
        due = max(due, seen + 1)
        overlapped |= instants_ns[0] <= frame.t_capture_ns <= instants_ns[-1]
        yield replace(frame, poses=tuple(poses[max(given, due - MAX_AT_ONCE) : due]))
        given = due
    if not overlapped:
        raise InputError("the poses and the frames share no instant: give t_ns on the recording's own time stamps")
