"""Reads a recording from its start, so that one that was cut short opens as far as it goes."""

import json
import logging
import os
import struct
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mcap import records
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader

from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.geometry.optics import Calibration, StoredCalibration
from ballsight.geometry.reports import CameraReport
from ballsight.record import layout
from ballsight_proto import BallState, BasePose

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 256_000_000
MAGIC_BYTES, _KIND_AND_LENGTH_BYTES, _HEAD = 8, 9, struct.Struct("<BQQQ")  # a chunk starts with its two instants


@dataclass
class Entry:
    """One message of the run, with what led to it."""

    state: BallState
    calibration: Calibration | None
    poses: list[BasePose] = field(default_factory=list)
    observation: layout.StoredObservation | None = None
    video: str | None = None  # base64 of H.264
    reports: list[CameraReport] = field(default_factory=list)  # heard once the state was out
    notes: list[str] = field(default_factory=list)


class Chunk(NamedTuple):
    offset: int
    start_ns: int  # of publishing, on the run's clock
    end_ns: int


class Recording:
    def __init__(self, path: Path) -> None:
        self.path, self._topics = path, dict[int, str]()
        metadata = next((r.metadata for r in self._records(quiet=True) if isinstance(r, records.Metadata)), {})
        if "opening" not in metadata:
            raise InputError(f"{path} is not a ballsight recording: give a file that ballsight run --record wrote")
        if metadata.get("format") != str(layout.FORMAT):
            raise InputError(f"{path} has recording format {metadata.get('format')}: open it with a newer ballsight")
        try:
            self.opening = layout.Opening.model_validate_json(metadata["opening"])
            self.settings = Settings.model_validate_json(json.dumps(self.opening.settings))
        except ValueError as error:
            raise InputError(f"the start of {path} is damaged, or from a newer ballsight: {error}") from error

    def _records(self, *, quiet: bool = False, offset: int = 0) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                checks: Any = {"validate_crcs": not offset, "record_size_limit": MAX_RECORD_BYTES}
                yield from StreamReader(file, skip_magic=offset > 0, **checks).records
        except OSError as error:
            raise InputError(f"cannot read the recording {self.path} ({error.strerror}): check the path") from error
        except Exception as error:  # a cut falls anywhere, and fails in as many ways
            if not quiet:
                log.warning("%s is cut short or damaged (%s): it was read up to there", self.path, type(error).__name__)

    def chunks(self) -> list[Chunk]:
        """From the records' own heads, since a file that was cut short has no index."""
        found, offset, zero_ns = [], MAGIC_BYTES, self.opening.wall_zero_ns
        with self.path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            while offset + _HEAD.size < size:
                kind, length, start_ns, end_ns = _HEAD.unpack(os.pread(file.fileno(), _HEAD.size, offset))
                start, offset = offset, offset + _KIND_AND_LENGTH_BYTES + length
                if kind == Opcode.CHUNK and end_ns and offset <= size:
                    found.append(Chunk(start, start_ns - zero_ns, end_ns - zero_ns))
        return found

    def entries(
        self,
        *,
        quiet: bool = False,
        offset: int = 0,
        only: Container[str] | None = None,
        model: type[BallState] = BallState,
    ) -> Iterator[Entry]:
        """From a chunk's `offset`, the calibration is missing. `only` names the topics to read."""
        topics, parts, calibration = self._topics, dict[str, Any](), None
        for record in self._records(quiet=quiet, offset=offset):
            if isinstance(record, records.Channel):
                topics[record.id] = record.topic
            if not isinstance(record, records.Message) or (only and topics.get(record.channel_id) not in only):
                continue
            try:
                match topics.get(record.channel_id):
                    case layout.CALIBRATION:
                        calibration = StoredCalibration.model_validate_json(record.data).restored()
                    case layout.POSE:
                        parts.setdefault("poses", []).append(BasePose.model_validate_json(record.data))
                    case layout.REPORT:
                        parts.setdefault("reports", []).append(CameraReport.model_validate_json(record.data))
                    case layout.NOTE:
                        parts.setdefault("notes", []).append(layout.Note.model_validate_json(record.data).text)
                    case layout.VIDEO:
                        parts["video"] = json.loads(record.data)["data"]
                    case layout.DETECTIONS:
                        parts["observation"] = layout.StoredObservation.model_validate_json(record.data)
                    case layout.STATE:
                        yield Entry(model.model_validate_json(record.data), calibration, **parts)
                        parts = {}
            except (ValueError, KeyError) as error:
                raise InputError(f"{self.path} has a message that cannot be read: {error}") from error
