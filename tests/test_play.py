"""The simulator that plays back, the helpers of a controller, and the report of such a session."""

import json
import math
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from ballsight.app.replay import replay
from ballsight.cli.main import main
from ballsight.config.settings import Settings
from ballsight.config.settings_file import checked
from ballsight.record.reader import Recording
from ballsight.sim.ideal import track_ideally
from ballsight.sim.match import Match
from ballsight.sim.match_filming import MatchSim
from ballsight.sim.opponent import STROKES, play_shot
from ballsight.sim.rally import Rally
from ballsight.tools.report.shots import ShotLog
from ballsight_proto import BasePose, ShotDecider, Subscriber, decode
from ballsight_proto.example import rally
from ballsight_proto.game import Game, Racket
from clients import GOLDEN
from helpers import COMMAND, PIPES, free_endpoint, refused, running, sim_rig, url_of

NOTE = "missed <img src=x>"


class Chatty(Game):
    """It also notes each swing, and moves the hitting plane during the second shot."""

    def __init__(self, subscriber, *endpoints):
        super().__init__(*endpoints)
        self.subscriber, self.states, self.noted = subscriber, [], False

    def step(self, racket):
        self.noted = self.noted or bool(racket and self.subscriber.note(NOTE))
        if len(self.results) == 2 and self.states[-1].health.plane_x == 2:
            self.subscriber.hit_at(plane_x=2.5, timeout_s=0)
        self.states += filter(None, [state := super().step(racket)])
        return state


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder, (states, rackets, truths) = tmp_path_factory.mktemp("play"), (free_endpoint() for _ in range(3))
    sim = f'[sim]\nstrokes = ["drive", "drive", "out"]\nracket_endpoint = "{rackets}"\ntruth_endpoint = "{truths}"\n'
    (folder / "c.toml").write_text(sim)
    arguments = ["play", "--stepped", "--shots", "4", "--seed", "3", "--config", "c.toml", "--endpoint", states]
    with (
        running([*COMMAND, *arguments, "--record", "<b>.mcap"], cwd=folder) as process,
        Subscriber(states, pose_endpoint=free_endpoint()) as subscriber,
        closing(Chatty(subscriber, rackets, truths)) as game,
    ):
        rally(game)
        assert process.wait(60) == 0
        game.pose_sent = subscriber.send_pose(BasePose(t_ns=0, position=(0, 0, 0), quaternion_xyzw=(0, 0, 0, 1)))
    return folder / "<b>.mcap", game


def test_the_example_returns_good_shots_and_leaves_the_others(session):
    outcomes = {(one.inside_by_m > 0, one.outcome) for one in session[1].results.values()}
    assert (len(session[1].results), outcomes) == (4, {(True, "returned"), (False, "untouched")})


def test_the_plane_moves_with_a_fixed_camera_and_replays_exactly(session):
    path, game = session
    planes = [state.ball.intercept.position[0] for state in game.states if state.ball and state.ball.intercept]
    assert ((planes[0], planes[-1]), game.pose_sent) == (pytest.approx((2, 2.5)), False)
    assert all(same for _, same in replay(Recording(path), Recording(path).settings))
    assert 0 < game.states[-1].health.landing_error_m < 0.2


def test_the_report_scores_without_truth_and_shows_a_shot(session, page, tmp_path):
    out, figures = tmp_path / "report.html", tmp_path / "report.json"
    assert main(["report", str(session[0]), "--out", str(out), "--json", str(figures), "--videos", "1"]) == 0
    found = json.loads(figures.read_text())
    assert (found["shots"], found["landing_0.3s_m"]["median"] < 0.15) == (4, True)
    page.goto(out.as_uri())
    expect(page.locator("h1")).to_have_text("Session report: <b>.mcap")
    expect(page.locator("[data-shot='3']")).to_contain_text(NOTE)
    page.click("[data-shot='1']")
    expect(page.locator("#video")).to_have_js_property("videoWidth", 800)
    page.click("[data-shot='2']")
    expect(page.locator("#no-video")).to_contain_text("--videos 2")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_report_gives_dropped_frames_as_a_share_of_all_frames(session, tmp_path):
    states = [
        state.model_copy(update={"health": state.health.model_copy(update={"frames_dropped": index + 1})})
        for index, state in enumerate(session[1].states[::2])
    ]
    (path := tmp_path / "a.jsonl").write_text("".join(state.model_dump_json() + "\n" for state in states))
    assert main(["report", str(path), "--out", str(tmp_path / "a.html")]) == 0
    assert "50% of the frames were dropped" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_report_takes_tracks_lines(session, tmp_path, capfd, encoding):
    lines = "".join(state.model_dump_json() + "\r\n" for state in session[1].states)
    (path := tmp_path / "a.jsonl").write_bytes(lines.encode(encoding))
    assert main(["report", str(path), "--out", str(tmp_path / "a.html")]) == 0
    assert "4 that came" in capfd.readouterr().out
    path.write_text(lines[:-50])
    assert main(["report", str(path), "--out", str(tmp_path / "a.html")]) == 0
    capfd.readouterr()
    for text, cause in ((2 * lines, "another run"), ("{}", "line 1 is not"), ("", "no states")):
        path.write_text(text)
        assert cause in refused(capfd, "report", path, "--out", tmp_path / "a.html")


def test_view_scrubs_a_recording_that_was_cut_short(session, page, tmp_path):
    (cut := tmp_path / "cut.mcap").write_bytes((whole := session[0].read_bytes())[: len(whole) // 2])
    with running([*COMMAND, "view", cut, "--address", "0"], **PIPES) as view:
        page.goto(url_of(view))
        expect(page.locator("#status")).to_have_text("recorded: searching")
        recorded = [entry.state for entry in Recording(cut).entries(quiet=True)]
        wanted = [state for state in recorded if state.ball and state.ball.intercept][20]
        page.fill("#time", f"{round((wanted.t_publish_ns - recorded[0].t_publish_ns) / 1e9 - 0.001, 3):g}")
        expect(page.locator("#health")).to_contain_text(f"frames{wanted.frame},")
        expect(page.locator("#eye1")).to_have_attribute("width", "640")
        page.click("#play")
        expect(page.locator("#health")).not_to_contain_text(f"frames{wanted.frame},")


@pytest.mark.parametrize("stroke", STROKES)
def test_each_stroke_ends_as_its_name_says(stroke):
    margins_m = [play_shot(np.random.default_rng(seed), 0, stroke).inside_by_m for seed in range(5)]
    assert {margin and margin > 0 for margin in margins_m} == {{"net": None, "out": False}.get(stroke, True)}


@pytest.mark.parametrize(("beside_m", "outcome"), [(0.1, "mishit"), (0.16, "untouched")])
def test_a_still_racket_meets_only_a_ball_on_its_strings(beside_m, outcome):
    match = Match(["drive"], 0, 1, 0.13)
    racket = Racket(position=(match.flights[0].crossing(2.0)[1] + (0, beside_m, 0)).tolist())
    for index in range(240):
        match.advance(index / 60, racket)
    assert match.result.outcome == outcome


@pytest.mark.parametrize("day", [{"shake_px": 1.0}, {"flicker": 0.1}, {"rain_per_s": 100.0}])
def test_the_day_shows_in_the_picture(day):
    def film(**keys):
        source = MatchSim(Match(["drive"], 0, 1, 0.13), checked({"camera": {"resolution": "VGA"}, "sim": keys}), 0)
        return [source.film(index, 0).image for index in range(20)][-1].astype(int)

    assert np.abs(film(**day) - film()).max() > 10


def test_a_decision_never_goes_back():
    state, decider = decode((GOLDEN / "tracking.msgpack").read_bytes()), ShotDecider()

    def decide(in_probability, to_go_s, shot_id=1):
        ball = state.ball.model_copy(
            update={"in_probability": in_probability, "shot_id": shot_id, "first_bounce": None}
        )
        return decider.decide(state.model_copy(update={"ball": ball}), ball.intercept.t_ns - round(1e9 * to_go_s))

    steps = [(0.01, 2), (0.95, 2), (0.5, 2), (0.01, 0.2), (0.99, 0.1), (0.5, 2, 2), (0.5, 0.2, 2)]
    assert [decide(*step) for step in steps] == ["wait", "go", "go", "leave", "leave", "wait", "go"]
    assert decider.decide(None, 0) == "wait"


@pytest.mark.real_time
def test_in_real_time_a_subscriber_may_act_too(tmp_path):
    endpoint = free_endpoint()
    (tmp_path / "c.toml").write_text('[camera]\nresolution = "VGA"\nfps = 30\n')
    with (
        running([*COMMAND, "play", "--shots", "2", "--config", tmp_path / "c.toml", "--endpoint", endpoint]) as process,
        Subscriber(endpoint, accept=["sim"]) as subscriber,
        subprocess.Popen([sys.executable, "-m", "ballsight_proto.example"]) as controller,
    ):
        landings = []
        while process.poll() is None:
            landings += [state.ball.landing for state in [subscriber.latest(0.1)] if state and state.ball.landing]
    assert (process.returncode, controller.returncode) == (0, 0)
    assert min(math.dist(one.position[:2], (5.5, 0)) for one in landings) < 4


@pytest.mark.parametrize("keys", [{"velocty": (9, 0, 0)}, {"normal": (0, 0, 0)}])
def test_a_racket_that_would_silently_miss_is_refused(keys):
    with pytest.raises(ValueError, match=next(iter(keys))):
        Racket(position=(2, 0, 1), **keys)


def test_a_ball_that_drops_from_the_net_is_not_scored_as_a_landing():
    log, shot = ShotLog(), play_shot(np.random.default_rng(0), 0.2, "net")
    for state in track_ideally(Rally(0, shot.flights), sim_rig(), Settings()):
        log.note(state)
    log.finish([])
    assert [one.error_m for one in log.shots if one.coming] == [None]
