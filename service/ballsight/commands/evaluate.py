import json
import math
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from ballsight.assembly import assemble
from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.sources import files_read, is_sim, open_source
from ballsight.errors import InputError
from ballsight.evaluate.clips import Label, Tally, read_labels
from ballsight.evaluate.scenes import AXES, LEADS_S, Scene, Truth, read_shots, summarise, truths_of
from ballsight.files import PLOT_SUFFIXES, refuse_overwriting, replacing, require_suffix
from ballsight.settings import Settings, settings_for
from ballsight.sim.source import SimSource
from ballsight_proto import BallState


class Case(NamedTuple):
    name: str
    source: str
    settings: Settings
    labels: list[Label]
    truths: list[Truth]
    files: list[Path | None]


def main(options: Namespace) -> None:
    cases = [_read_case(name, options) for name in options.folders]
    if len({bool(case.labels) for case in cases}) > 1:
        raise InputError("clips (labels.csv) and scenes (shots.csv) have different scores: evaluate them apart")
    require_suffix(options.plot, PLOT_SUFFIXES)
    refuse_overwriting([options.json, options.plot], [*options.model, *(file for case in cases for file in case.files)])
    with ExitStack() as stack:
        json_path, plot_path = (path and stack.enter_context(replacing(path)) for path in (options.json, options.plot))
        runs = {
            str(model or "default"): [_run(case, model, options) for case in cases] for model in options.model or [None]
        }
        results = (_score_clips if cases[0].labels else _score_scenes)(cases, runs, plot_path)
        if json_path:
            # JSON has no infinity, so "never predicted" becomes null.
            json_path.write_text(json.dumps(json.loads(json.dumps(results), parse_constant=lambda _: None), indent=1))


def _read_case(name: str, options: Namespace) -> Case:
    config = options.config
    if is_sim(name):
        settings = settings_for(options)
        return Case(name, name, settings, [], [], [config, *files_read(name, settings)])
    folder = Path(name)
    videos = sorted(folder.glob("video.*")) + sorted(folder.glob("images"))
    labels, shots = folder / "labels.csv", folder / "shots.csv"
    if len(videos) != 1 or not (labels.exists() or shots.exists()):
        raise InputError(f"{folder} is not a labelled folder: it needs one video.*, and labels.csv or shots.csv")
    config = config or next(folder.glob("config.toml"), None)
    settings = settings_for(Namespace(**vars(options) | {"config": config}))
    files = [config, labels, shots, *files_read(str(videos[0]), settings)]
    if not shots.exists():
        return Case(folder.resolve().name, str(videos[0]), settings, read_labels(labels), [], files)
    return Case(folder.resolve().name, str(videos[0]), settings, [], read_shots(shots), files)


def _run(case: Case, model: Path | None, options: Namespace) -> Scene:
    source, settings = open_source(case.source, case.settings)
    with closing(Reader(source)) as reader:
        if not case.labels and not (source.calibration or settings.one_camera):
            raise InputError(
                f"{case.name} has shots.csv but no stereo calibration: set camera.calibration in config.toml"
            )
        if not case.labels and settings.intercept.height:
            raise InputError("intercepts are scored on a plane: replace intercept.height with plane_x")
        if model and str(model) != "default":
            settings = settings.with_keys("detector", model=model)
        pipeline, states = (
            assemble(source, settings, options.device, options.search, real_time=False),
            list[BallState](),
        )
        for frame in tqdm(in_order(reader), case.name, source.frame_count, leave=False, disable=None):
            if case.labels and frame.index > case.labels[-1].frame:
                break
            states.append(pipeline.step(frame))
        else:
            if case.labels and frame.index < case.labels[-1].frame:
                raise InputError(
                    f"{case.name} has labels past its last frame, {frame.index}: remove them, or mend the video"
                )
    return truths_of(source.rally, settings.intercept.plane_x) if isinstance(source, SimSource) else case.truths, states


def _cell(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else "none" if value == math.inf else f"{value:.{digits}f}"


def _score_clips(cases: list[Case], runs: dict[str, list[Scene]], plot: Path | None) -> dict[str, Any]:
    results, pooled = dict[str, Any](), {model: Tally() for model in runs}
    for model, scenes in runs.items():
        rows = []
        for case, (_, states) in zip(cases, scenes, strict=True):
            rows.append((case.name, Tally().add(case.labels, states).summary()))
            pooled[model].add(case.labels, states)
        results[model] = pooled[model].summary() | {"by_clip": dict(rows)}
        print(f"{'model ' + model:28s} precision    recall        F1  error px  false balls")
        for name, scores in (*rows, ("pooled", pooled[model].summary())):
            print(f"{name:28s}" + "".join(f"{_cell(value):>10s}" for value in scores.values()))
    if plot:
        from ballsight.evaluate.plots import plot_clips

        plot_clips(pooled, plot)
    return results


def _score_scenes(cases: list[Case], runs: dict[str, list[Scene]], plot: Path | None) -> dict[str, Any]:
    results = {model: summarise(scenes) for model, scenes in runs.items()}
    for model, scores in results.items():
        print(f"model {model}: {', '.join(case.name for case in cases)}")
        print(f"{'median / 90th percentile':26s}" + "".join(f"{f'{lead_s} s ahead':>17s}" for lead_s in LEADS_S))
        for kind, (unit, digits) in ((kind, scale) for kind in AXES for scale in (("m", 3), ("ms", 1))):
            spreads = [scores.get(f"{kind}_{lead_s}s_{unit}", {}) for lead_s in LEADS_S]
            cells = [" / ".join(_cell(value, digits) for value in spread.values()) for spread in spreads]
            print(f"{f'{kind} error ({unit})':26s}" + "".join(f"{cell:>17s}" for cell in cells))
        print(f"inside the 95 % ellipse: {_cell(scores['inside_95'])}")
        print(f"median squared Mahalanobis distance: {_cell(scores['mahalanobis_squared'])} (1.39 is ideal)")
    if plot:
        from ballsight.evaluate.plots import plot_scenes

        plot_scenes(runs, plot)
    return results
