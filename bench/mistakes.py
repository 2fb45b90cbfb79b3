"""What is published when the set-up is wrong: python bench/mistakes.py SCENE FIRST_SHOT [MISTAKE...]

SCENE is a folder as for `ballsight evaluate`. Shots are scored from FIRST_SHOT, counted from 1.
"""

import sys
from pathlib import Path

from ballsight.app.assembly import assemble
from ballsight.app.opening import open_source
from ballsight.camera.pose_file import PoseFile, with_poses
from ballsight.common.errors import WELL
from ballsight.common.process import set_up_process
from ballsight.config.settings_file import load_settings
from ballsight.sim.mistakes import MISTAKES, SetUp
from ballsight.tools.evaluate.scenes import read_shots, summarise
from ballsight_proto import BallState


def play(folder: Path, name: str) -> list[BallState]:
    source, settings = open_source(str(folder / "video.mp4"), load_settings(folder / "config.toml"))
    frames = with_poses(source.frames(), PoseFile(folder / "poses.jsonl")) if settings.base else source.frames()
    settings, source.calibration, frames = MISTAKES[name](SetUp(settings, source.calibration, frames))
    pipeline = assemble(source, settings, "cpu", None, real_time=False)
    states = [pipeline.step(frame, source.state) for frame in frames]
    # On the true clock, as the truth is.
    return [state.model_copy(update={"t_capture_ns": round(state.frame * 1e9 / source.fps)}) for state in states]


if __name__ == "__main__":
    set_up_process()
    folder, first = Path(sys.argv[1]), int(sys.argv[2])
    truths = read_shots(folder / "shots.csv")[2 * (first - 1) :]
    print("| Mistake | Faults, from | Frames with a landing | Landing (m) | Confidently wrong |\n|---|---|---|---|---|")
    for name in MISTAKES:
        if not name.startswith(tuple(sys.argv[3:]) or ""):
            continue
        states = play(folder, name)
        faults = {state.status: state for state in reversed(states) if state.status not in WELL}
        named = ", ".join(f"`{status}`, {state.t_capture_ns / 1e9:.1f} s" for status, state in faults.items())
        scores = summarise([(truths, states)])
        landing = "{median:.3f} / {p90:.3f}".format(**scores["landing_0.3s_m"])
        print(
            f"| {name} | {named} | {scores['answered']:.2f} | {landing} | {scores['confidently_wrong']:.3f} |",
            flush=True,
        )
        for state in faults.values():
            print(state.health.advice, file=sys.stderr)
