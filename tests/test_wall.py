import csv
import math
import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from ballsight.cli.main import main
from ballsight.config.settings import CourtSettings
from ballsight.config.settings_file import checked
from ballsight.sim.wall_rally import HEIGHT_M, WALL_X_M, WIDTH_M, WallSim, practice
from helpers import COMMAND, make_pipeline, refused, running, write_video

NAME = "=1+1 <img src=x> $map.mp4"
ZONE = "=HYPERLINK(1);=2 <script>alert(1)</script>"
RALLY, TRUTHS = practice(3, 1, 3)  # its last two impacts are on one spot


def filmed(view, path):
    source = WallSim(RALLY, view, 30)
    images = [source.render(index)[:, :1280] for index in range(round(30 * (TRUTHS[-1][0] + 0.3)))]
    return source, write_video(path, images, fps=30)


def wall(video, source, folder, *more):
    marks = ["--corners", *np.ravel(source.corners_px), "--size", WIDTH_M, HEIGHT_M, *more]
    return list(map(str, ["wall", video, *marks, "--csv", folder / "w.csv", "--report", folder / "w.html"]))


def rows_of(folder):
    with (folder / "w.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    return filmed("behind the player", tmp_path_factory.mktemp("wall") / NAME)


@pytest.mark.parametrize("view", ["behind the player", "from the side"])
def test_each_impact_counts_once_and_no_bounce_or_stroke_does(behind, tmp_path, view):
    source, video = behind if view == "behind the player" else filmed(view, tmp_path / "v.mp4")
    assert main(wall(video, source, tmp_path)) == 0
    assert math.dist(TRUTHS[1][1], TRUTHS[2][1]) < 0.05
    for row, (t_s, place_m) in zip(rows_of(tmp_path), TRUTHS, strict=True):
        assert float(row["time_s"]) == pytest.approx(t_s, abs=0.03)
        assert math.dist((float(row["u_px"]), float(row["v_px"])), source.pixel_of(place_m)) < 3
        assert math.dist((float(row["x_m"]), float(row["y_m"])), (WIDTH_M / 2 - place_m[1], place_m[2])) < 0.08
        assert row["speed_m_s"] == ""


def test_with_stereo_the_impacts_are_events_with_position_and_speed():
    source = WallSim(RALLY, "diagonal", 60)
    marked = checked({"wall": {"corners_px": source.corners_px, "size_m": (WIDTH_M, HEIGHT_M)}}).wall
    pipeline = make_pipeline(source, wall=marked, court=CourtSettings(wall_x=WALL_X_M, net=False))
    events = {
        e.id: e
        for frame in iter(source.read, None)
        for e in pipeline.step(frame, source.state).events
        if e.kind == "wall"
    }
    for event, (t_s, place_m) in zip(events.values(), TRUTHS, strict=True):
        shot = RALLY.shots[0]
        assert math.dist(event.position, place_m) < 0.3
        assert event.speed == pytest.approx(math.dist(shot.at(t_s - 0.03), shot.at(t_s - 0.02)) / 0.01, rel=0.12)


def test_names_stay_text_in_the_table_and_the_report(behind, tmp_path, page):
    assert main(wall(behind[1], behind[0], tmp_path, "--zone", ZONE, 0, 0, 5, 3)) == 0
    assert {(row["zone"], row["source"]) for row in rows_of(tmp_path)} == {("'" + ZONE, "'" + NAME)}
    page.goto((tmp_path / "w.html").as_uri())
    expect(page.locator("h1")).to_contain_text(NAME)
    expect(page.locator("#zones")).to_contain_text(ZONE + "3100%")
    assert [page.locator(what).count() for what in ("circle", "img", "script")] == [3, 0, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_corners_can_be_clicked(behind, tmp_path, page):
    command = [*COMMAND, "wall", behind[1], "--size", "5", "3", "--address", "0", "--csv", "w.csv"]
    with running(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        page.set_viewport_size({"width": 1324, "height": 900})
        page.goto(re.search(r"http://\S+", process.stderr.readline())[0])
        expect(page.locator("#ask")).to_contain_text("top left")
        for u_px, v_px in behind[0].corners_px:
            page.click("#eye0", position={"x": u_px, "y": v_px})
        page.click("#save")
        assert process.wait(100) == 0
    assert len(rows_of(tmp_path)) == 3


def test_corners_out_of_order_and_a_missing_size_are_refused(behind, tmp_path, capfd):
    outputs = ("--csv", tmp_path / "w.csv", "--report", tmp_path / "w.html")
    assert "--size" in refused(capfd, "wall", behind[1], *outputs)
    corners = np.ravel(behind[0].corners_px[::-1])
    assert "top left, top right" in refused(capfd, "wall", behind[1], *outputs, "--size", 5, 3, "--corners", *corners)
    from_top_right = 436, 41, 438, 206, 230, 210, 228, 50
    assert "top left" in refused(capfd, "wall", behind[1], *outputs, "--size", 5, 3, "--corners", *from_top_right)
    assert not list(tmp_path.iterdir())
