"""The manual's commands and snippets, run as they are written, on the SDK's double and rendered videos."""

import itertools
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ballsight.cli.arguments import make_parser
from ballsight.cli.main import main
from ballsight.config.settings import SECTIONS, CameraSettings
from ballsight.config.settings_file import parse_settings
from ballsight.sim.drive import reported_poses
from ballsight.sim.filming import SimSource
from ballsight.sim.riding import ScriptedSim
from ballsight.sim.wall_rally import WallSim, practice
from ballsight.tools.calibrate.props import bouncing, clicked, with_sheets
from ballsight_proto import BallState
from helpers import COMMAND, SIM_POSE, TESTS, WITH_ZED, rectified_sim, running, toss, write_video, write_yaml

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
PIPES = {
    "stdout": subprocess.PIPE,
    "stderr": subprocess.STDOUT,
    "text": True,
    "env": WITH_ZED | {"PYTHONUNBUFFERED": "1"},
}
# These need PyTorch, hours, a second computer, or data of the user's, so only their arguments are checked.
NOT_RUN = ("label", "finetune", "evaluate", "train", "camera")


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]


def commands(pages):
    lines = (shlex.split(line, comments=True) for block in blocks("sh", pages) for line in block.splitlines())
    return [words[1:] for words in lines if words[0] == "ballsight"]


def wait_for(process, pattern, count=1):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if sum(bool(re.search(pattern, line)) for line in lines) == count:
            return
    raise AssertionError("".join(lines))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    rows = [
        f"{p.name},{p.eye},{p.pixel[0]},{p.pixel[1]}" for p in clicked(rectified_sim().rig, np.random.default_rng(0), 0)
    ]
    (folder / "points.csv").write_text("\n".join(["point,eye,u,v", *rows]))
    drops, wall = (
        SimSource(bouncing(0), CameraSettings(resolution="SVGA")),
        WallSim(practice(0, 1, 1)[0], "behind the player", 30),
    )
    drive = ScriptedSim(toss().rally, CameraSettings(resolution="VGA"))
    sheets = SimSource(bouncing(0), CameraSettings(resolution="SVGA", position=(0, 0, 1.6), pitch_deg=-15))
    write_video(folder / "sheets.mp4", [with_sheets(sheets.render(0), sheets.rig, np.random.default_rng(0), 0)] * 2)
    write_video(folder / "drops.mp4", [frame.image for frame in iter(drops.read, None)])
    write_video(folder / "drive.mp4", [frame.image for frame in iter(drive.read, None)])
    write_video(folder / "practice.mp4", [wall.render(index)[:, :1280] for index in range(40)], fps=30)
    (folder / "match.mp4").hardlink_to(folder / "practice.mp4")
    (folder / "poses.jsonl").write_text(
        "\n".join(p.model_dump_json() for p in itertools.islice(reported_poses(0), 400))
    )
    for name, source, more in (
        ("stereo", drops, SIM_POSE),
        ("base", drive, "[base]\n" + SIM_POSE.replace("-0.5, 0.2", "0.2, 0")),
    ):
        write_yaml(folder / f"{name}.yaml", source.calibration)
        (folder / f"{name}.toml").write_text(f'{more}calibration = "{name}.yaml"\nrow_time_us = 15.7\n')
    (folder / "network.toml").write_text(SIM_POSE + next(block for block in blocks("toml") if "[network]" in block))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if commands([page])], ids=lambda page: page.name)
def test_the_commands(page, files, monkeypatch):
    monkeypatch.chdir(files)
    Path("robot.toml").unlink(missing_ok=True)
    if page.name != "README.md":
        Path("robot.toml").write_text(SIM_POSE)
    for words in commands([page]):
        options = make_parser().parse_args(words)
        if options.command == "calibrate" and options.method == "points" and not options.points:
            words += ["--points", "points.csv"]  # the clicking has its own test
        if options.command in ("run", "listen", "view"):
            with running([*COMMAND, *words], **PIPES) as process:
                wait_for(process, "publishing|no message|Open http")
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.5)
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 0
        elif options.command == "play":
            with running([sys.executable, "-m", "ballsight_proto.example"]) as controller:
                assert (main(words), controller.wait(10)) == (0, 0)
        elif options.command in NOT_RUN:
            continue
        elif "zed" in words or options.command == "bench":
            done = subprocess.run([*COMMAND, *words], **PIPES)
            assert done.returncode == 0, done.stdout
        else:
            assert main(words) == 0, words


@pytest.mark.parametrize("base", [False, True])
def test_the_python_snippets(tmp_path, files, base):
    (tmp_path / "c").write_text(SIM_POSE + "[base]\n" * base)
    with running([*COMMAND, "run", "zed", "--config", tmp_path / "c"], **PIPES):
        for snippet in [one for one in blocks("python") if ("send_pose" in one) == base]:
            with running(["timeout", "90", sys.executable, "-c", snippet], cwd=files, **PIPES) as process:
                wait_for(process, r"^(lands at|\(\d|sent)")
                process.terminate()
                process.stdout.read()


def test_the_sample_message_is_one():
    (sample,) = blocks("json")
    assert BallState.model_validate_json(sample).ball.landing


def test_the_cpp_snippet(cpp, tmp_path):
    (snippet,) = blocks("cpp")
    flags = ["-std=c++17", "-fsyntax-only", "-DMSGPACK_NO_BOOST", f"-I{ROOT}/proto/cpp/include", "-xc++", "-"]
    assert subprocess.run([os.environ.get("CXX", "c++"), *flags], input=snippet, text=True).returncode == 0


def test_the_settings_snippets_load_and_every_key_is_documented():
    assert all(parse_settings(block, Path("snippet")) for block in blocks("toml"))
    text = (ROOT / "docs/settings.md").read_text()
    assert not [key for model in SECTIONS.values() for key in model.model_fields if f"`{key}`" not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_files_exist(page):
    text = page.read_text()
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", text)):
        linked = page.parent / target if target else page
        assert linked.exists()
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else ()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings]
    assert all((ROOT / name).exists() for name in re.findall(r"(?<![\w/])(?:bench|deploy|proto)/[\w./-]*\w", text))
