"""Short videos of chosen shots, with overlays."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from ballsight.common.errors import InputError
from ballsight.record.excerpts import Excerpts
from ballsight.record.layout import Opening
from ballsight.tools.report.session import Session
from ballsight.tools.report.shots import ScoredShot
from ballsight.tools.view.annotated import AnnotatedVideo

USUAL_COUNT, MAX_COUNT, THREADS = 10, 100, 2
MARGIN_NS, LONGEST_NS = 200_000_000, 5 * 10**9


def _worth_seeing(shots: Sequence[ScoredShot]) -> list[ScoredShot]:
    def interest(shot: ScoredShot) -> tuple[bool, bool, bool, float]:
        return any("miss" in note.lower() for note in shot.notes), shot.coming, bool(shot.notes), shot.error_m or 0

    return sorted(shots, key=interest, reverse=True)[:USUAL_COUNT]


def _video_of(excerpts: Excerpts, opening: Opening, shot: ScoredShot) -> bytes | None:
    start_ns, file = shot.span_ns[0] - MARGIN_NS, io.BytesIO()
    end_ns = min(shot.span_ns[1] + MARGIN_NS, start_ns + LONGEST_NS)
    size_px = (excerpts.calibration or opening).width_px, opening.height_px
    with closing(AnnotatedVideo(file, size_px, opening.fps, small=True)) as video:
        for entry, image in excerpts.starting(start_ns):
            if (entry.state.t_publish_ns or 0) > end_ns:
                break
            if image is not None:
                video.add(image, entry.state, excerpts.rig_of(entry))
    return file.getvalue() if video.frames else None


def videos_of(session: Session, numbers: Sequence[int] | None) -> dict[int, bytes]:
    """As MP4, by the shot's number."""
    shots = session.log.shots
    if unknown := [number for number in numbers or () if not 1 <= number <= len(shots)]:
        raise InputError(f"there is no shot {unknown[0]}, since the report has {len(shots)}: correct --videos")
    if numbers and len(numbers) > MAX_COUNT:
        raise InputError(f"--videos is past the limit of {MAX_COUNT} shots: choose fewer")
    videos: dict[int, bytes] = {}
    if session.recording:
        chosen = _worth_seeing(shots) if numbers is None else [shots[number - 1] for number in numbers]
        with ThreadPoolExecutor(THREADS) as pool:
            made = pool.map(partial(_video_of, Excerpts(session.recording), session.recording.opening), chosen)
            videos = {shot.number: video for shot, video in zip(chosen, made, strict=True) if video}
    if numbers and not videos:
        raise InputError("--videos needs an MCAP recording that holds video")
    return videos
