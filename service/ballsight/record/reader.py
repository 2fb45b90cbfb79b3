"""Reads a recording from its start, so that one that was cut short opens as far as it goes."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcap import records
from mcap.stream_reader import StreamReader

from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.geometry.optics import Calibration, StoredCalibration
from ballsight.geometry.reports import CameraReport
from ballsight.record import layout
from ballsight_proto import BallState, BasePose

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 256_000_000


@dataclass
class Entry:
    """One message of the run, with what led to it."""

    state: BallState
    calibration: Calibration | None
    poses: list[BasePose] = field(default_factory=list)
    observation: layout.StoredObservation | None = None
    video: str | None = None  # base64 of H.264
    reports: list[CameraReport] = field(default_factory=list)  # heard once the state was out


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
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

    def _records(self, *, quiet: bool = False) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                yield from StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records
        except OSError as error:
            raise InputError(f"cannot read the recording {self.path} ({error.strerror}): check the path") from error
        except Exception as error:  # a cut falls anywhere, and fails in as many ways
            if not quiet:
                log.warning("%s is cut short or damaged (%s): it was read up to there", self.path, type(error).__name__)

    def entries(self, *, quiet: bool = False) -> Iterator[Entry]:
        topics, parts, calibration = dict[int, str](), dict[str, Any](), None
        for record in self._records(quiet=quiet):
            if isinstance(record, records.Channel):
                topics[record.id] = record.topic
            if not isinstance(record, records.Message):
                continue
            try:
                match topics.get(record.channel_id):
                    case layout.CALIBRATION:
                        calibration = StoredCalibration.model_validate_json(record.data).restored()
                    case layout.POSE:
                        parts.setdefault("poses", []).append(BasePose.model_validate_json(record.data))
                    case layout.REPORT:
                        parts.setdefault("reports", []).append(CameraReport.model_validate_json(record.data))
                    case layout.VIDEO:
                        parts["video"] = json.loads(record.data)["data"]
                    case layout.DETECTIONS:
                        parts["observation"] = layout.StoredObservation.model_validate_json(record.data)
                    case layout.STATE:
                        yield Entry(BallState.model_validate_json(record.data), calibration, **parts)
                        parts = {}
            except (ValueError, KeyError) as error:
                raise InputError(f"{self.path} has a message that cannot be read: {error}") from error
