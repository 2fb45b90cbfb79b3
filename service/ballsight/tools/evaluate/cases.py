"""A labelled folder or a simulated rally, and the states that the pipeline gives for it."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ballsight.app.opening import files_read, is_sim
from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.camera.images import images_in
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.sim.filming import SimSource
from ballsight.tools.evaluate.clips import Label, read_labels, read_tracknet_labels
from ballsight.tools.evaluate.scenes import Scene, Truth, read_shots, truths_of

POSES, TRACKNET = "poses.jsonl", "Label.csv"


class Case(NamedTuple):
    name: str
    source: str
    settings: Settings
    labels: list[Label]
    truths: list[Truth]
    files: list[Path | None]


def read_case(name: str, options: Options) -> Case:
    config = options.config
    if is_sim(name):
        settings = options.settings_for()
        return Case(name, name, settings, [], [], [config, *files_read(name, settings)])
    folder = Path(name)
    videos = sorted(folder.glob("video.*")) + sorted(folder.glob("images"))
    labels, shots = folder / "labels.csv", folder / "shots.csv"
    if tracknet := not videos and (folder / TRACKNET).exists():
        videos, labels = [folder], folder / TRACKNET
    if len(videos) != 1 or not (labels.exists() or shots.exists()):
        raise InputError(
            f"{folder} is not a labelled folder: it needs one video.*, and labels.csv or shots.csv; "
            f"or images and TrackNet's {TRACKNET}"
        )
    config = config or next(folder.glob("config.toml"), None)
    settings = replace(options, config=config).settings_for(str(videos[0]))
    files = [config, labels, shots, *files_read(str(videos[0]), settings)]
    files.append(folder / POSES)
    if not shots.exists():
        rows = read_tracknet_labels(labels, images_in(folder)) if tracknet else read_labels(labels)
        return Case(folder.resolve().name, str(videos[0]), settings, rows, [], files)
    return Case(folder.resolve().name, str(videos[0]), settings, [], read_shots(shots), files)


def play_case(case: Case, model: Path | None, options: Options) -> Scene:
    settings = case.settings.with_keys("detector", model=model) if model and str(model) != "default" else case.settings
    if not case.labels and settings.intercept.height:
        raise InputError("intercepts are scored on a plane: replace intercept.height with plane_x")
    poses_file = Path(case.source).parent / POSES
    has_poses = settings.base and not is_sim(case.source) and poses_file.exists()
    with closing(Playback(case.source, settings, options, poses_file if has_poses else None)) as playback:
        source, last_frame = playback.source, case.labels[-1].frame if case.labels else math.inf
        if not case.labels and not (source.calibration or settings.one_camera):
            raise InputError(
                f"{case.name} has shots.csv but no stereo calibration: set camera.calibration in config.toml"
            )
        states = []
        for frame, state in playback.with_progress():
            states.append(state)
            if frame.index >= last_frame:
                break
    if case.labels and frame.index < last_frame:
        raise InputError(f"{case.name} has labels past its last frame, {frame.index}: remove them, or repair the video")
    return truths_of(source.rally, settings.intercept.plane_x) if isinstance(source, SimSource) else case.truths, states
