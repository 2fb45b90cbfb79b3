"""The live view and the calibration page, in Chromium."""

import http.client
import math
import re
from contextlib import closing, contextmanager

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.config.settings import WallSettings
from ballsight.config.settings_file import load_settings
from ballsight.sim.filming import sim_calibration
from ballsight.tools.calibrate.landmarks import LANDMARKS
from ballsight.tools.calibrate.pose_fit import fit_points
from ballsight.tools.calibrate.props import clicked
from ballsight.tools.view.server import PageServer
from ballsight.wall.impacts import impacts_of
from ballsight.wall.page import report
from ballsight_proto import Event
from clients import repeating
from helpers import COMMAND, PIPES, WITH_ZED, free_endpoint, refused, running, sim_rig, url_of, write_video


def test_the_view_shows_both_eyes_and_the_prediction_and_then_that_the_service_is_gone(page, tmp_path):
    endpoint = free_endpoint()
    (tmp_path / "c").write_text('[camera]\nresolution = "VGA"\n')
    with running([*COMMAND, "view", "--endpoint", endpoint, "--address", "0"], **PIPES) as view:
        page.goto(url_of(view))
        expect(page.locator("#status")).to_have_text("no messages")
        with running([*COMMAND, "run", "sim", "--config", tmp_path / "c", "--endpoint", endpoint]):
            expect(page.locator("#ball")).to_contain_text(re.compile(r"bounce\(\d"), timeout=120_000)
            expect(page.locator("#eye1")).to_have_attribute("width", "672")
            expect(page.locator("#health")).to_contain_text("sim on")
            expect(page.locator("#status")).not_to_have_class("usable")  # a simulated ball moves no robot
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
        expect(page.locator("#status")).to_have_text("service gone")
        expect(page.locator("#reason")).to_contain_text("No message has come for")
        expect(page.locator("#ball")).not_to_contain_text("(")


def test_a_messages_text_stays_text(page):
    with (
        repeating() as (publisher, keys),
        running([*COMMAND, "view", "--endpoint", publisher.endpoint, "--address", "0"], **PIPES) as view,
    ):
        keys["health"]["warnings"] = ["<img src=x>"]
        page.goto(url_of(view))
        expect(page.locator("#warnings")).to_contain_text("<img src=x>")


def test_the_status_of_a_live_service_stays_in_sight_and_never_says_that_a_robot_holds(page, tmp_path):
    assert main(["keys", str(tmp_path)]) == 0
    with repeating(endpoint="tcp://0.0.0.0:*", network={"keys": tmp_path}) as (publisher, keys):
        endpoint = publisher.endpoint.replace("0.0.0.0", "127.0.0.1")
        command = [*COMMAND, "view", "--endpoint", endpoint, "--key", tmp_path / "controller.secret"]
        with running([*command, "--address", "0.0.0.0:0"], **PIPES) as view:
            page.goto(re.sub(r"//[^:]+", "//127.0.0.1", url_of(view)))
            expect(page.locator("#status")).to_have_class("usable")
            expect(page.locator(".legend").last).to_contain_text("first bounce")
            top_px = page.locator("main").bounding_box()["y"]
            keys |= {"status": "no_camera", "ball": None}
            expect(page.locator("#reason")).to_contain_text("Check the camera's cable")
            assert page.locator("main").bounding_box()["y"] == top_px
            page.locator("#health").scroll_into_view_if_needed()
            expect(page.locator("#status")).to_be_in_viewport()
        expect(page.locator("#status")).to_have_text("state unknown")
        expect(page.locator("header")).not_to_contain_text(re.compile("holds|safe"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "rebound.example:8080"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_sites_are_refused(headers, status):
    with closing(PageServer("view", ("127.0.0.1", 0), {"now.json": lambda: b"{}"})) as server:
        (connection := http.client.HTTPConnection(*server.server_address)).request("GET", "/now.json", headers=headers)
        assert connection.getresponse().status == status


def test_off_loopback_the_address_is_a_secret():
    with closing(PageServer("view", ("0.0.0.0", 0), {})) as server:
        for path, status in (("/", 403), (server.prefix, 200)):
            (connection := http.client.HTTPConnection("127.0.0.1", server.server_address[1])).request("GET", path)
            assert connection.getresponse().status == status


@contextmanager
def picking(page, *arguments, **options):
    with running([*COMMAND, *map(str, arguments), "--address", "0"], **PIPES, **options) as process:
        page.goto(url_of(process))
        expect(page.locator("#ask")).not_to_be_empty()
        yield process


def click(page, pixel, eye=0):
    """Roughly in the picture, and then exactly in the close-up."""
    (canvas := page.locator(f"#eye{eye}")).scroll_into_view_if_needed()
    box, width_px = canvas.bounding_box(), int(canvas.get_attribute("width"))
    wanted = (np.array(pixel) + 0.5) * box["width"] / width_px + (box["x"], box["y"])
    page.mouse.click(*wanted.round())
    expect(page.locator("#loupe")).to_be_in_viewport()
    loupe, rest_px = page.locator("#loupe").bounding_box(), (wanted - wanted.round()) * width_px / box["width"]
    page.mouse.click(*((8 * rest_px + 120) * loupe["width"] / 240 + (loupe["x"], loupe["y"])).round())


def click_points(page, rename=str):
    for point in clicked(sim_rig(), np.random.default_rng(0), 0):
        if re.fullmatch(r"near-service-.*|(net|far-baseline)-doubles-.*", point.name):
            page.select_option("#point", rename(point.name))
            expect(page.locator("#ask")).to_contain_text(("left eye", "right eye")[point.eye])
            click(page, point.pixel, point.eye)


def save(page, text):
    page.click("#save")
    expect(page.locator("#report")).to_contain_text(text, timeout=20_000)
    expect(page.locator("#report")).to_be_in_viewport()


def test_points_clicked_on_a_phone_become_the_pose(page, tmp_path):
    def from_the_other_end(name):
        swaps = {"near": "far", "far": "near", "left": "right", "right": "left"}
        return "-".join(swaps.get(word, word) for word in name.split("-"))

    (config := tmp_path / "robot.toml").write_text("[court]\nlines = false\n")
    with picking(page, "calibrate", "points", "sim", "--config", config) as process:
        save(page, "too few")
        page.reload()
        click_points(page, from_the_other_end)
        save(page, "in the far half")
        page.evaluate("sessionStorage.clear()")
        page.reload()
        click_points(page)
        page.reload()
        expect(page.locator("#ask")).to_contain_text("7 points")
        save(page, "Saved.")
        expect(page.locator("#report")).to_have_class("good")
        assert process.wait(20) == 0
    assert math.dist(load_settings(config).camera.position, (-0.5, 0.2, 1.4)) < 0.02


def test_the_page_starts_from_the_lines_and_names_a_misplaced_point(page, tmp_path):
    (config := tmp_path / "robot.toml").write_text("[base]\n")
    with picking(page, "calibrate", "points", "zed", "--config", config, "--base-at", -1, 0, 0, env=WITH_ZED):
        expect(page.locator("#ask")).to_contain_text("Check the crosses")
        page.select_option("#point", "near-service-left")
        click(page, (150, 260))
        page.select_option("#point", "net-centre")
        save(page, "agree without near-service-left")
        expect(page.locator("#point")).to_have_value("near-service-left")
        page.click("#forget")
        save(page, "The IMU agrees")
    camera = load_settings(config).camera
    assert (camera.position, camera.relative_to) == (pytest.approx((0.5, 0.2, 1.4), abs=0.05), "base")


def test_one_camera_uses_the_page(page, tmp_path):
    (config := tmp_path / "robot.toml").write_text("[one_camera]\nfocal_px = 700\n")
    with picking(page, "calibrate", "points", "sim", "--config", config):
        expect(page.locator("#right")).to_be_hidden()
        for name in ("far-baseline-doubles-left", "far-baseline-doubles-right"):
            page.select_option("#point", name)
            x_m, y_m, _ = np.subtract(LANDMARKS[name], (-0.5, 0.2, 0))
            click(page, (639.5 - 700 * y_m / x_m, 359.5 + 700 * 1.4 / x_m))
        save(page, "Saved.")
    assert load_settings(config).camera.position == pytest.approx((-0.5, 0.2, 1.4), abs=0.05)


@pytest.fixture
def portrait(tmp_path):
    """It starts black, and has a red ball on a green wall."""
    image = cv2.circle(np.full((1280, 720, 3), (60, 140, 70), np.uint8), (300, 1000), 20, (40, 30, 210), -1)
    return write_video(tmp_path / "practice.mp4", [image * 0] * 5 + [image] * 5)


def test_the_colour_picker_refuses_a_miss_and_drops_a_bad_colour(page, portrait):
    (config := portrait.with_name("c.toml")).write_text('[detector]\ncolours = ["#468c3c"]\n')
    with picking(page, "colour", portrait, "--config", config):
        expect(page.locator("#eye0")).to_be_in_viewport(ratio=1)
        click(page, (400, 1000))
        save(page, "no patch like a ball")
        click(page, (300, 1000))
        assert page.evaluate("swatch.getContext('2d').getImageData(0, 0, 1, 1).data[0]") > 190
        expect(page.locator("#swatch")).to_be_visible()
        save(page, "Learnt")
    (colour,) = load_settings(config).detector.colours
    assert list(bytes.fromhex(colour[1:])) == pytest.approx([210, 30, 40], abs=8)


def test_the_wall_picker_refuses_on_the_page_and_no_table_is_replaced(page, portrait):
    (earlier := portrait.with_name("practice-wall.csv")).write_text("another practice")
    with picking(page, "wall", portrait, "--size", 3, 4, cwd=portrait.parent) as process:
        for pixel in ((600, 100), (100, 100), (600, 900), (100, 900)):
            click(page, pixel)
        save(page, "Not saved")
        for name, pixel in (("left", (100, 100)), ("right", (600, 100))):
            page.select_option("#point", f"the wall's top {name} corner")
            click(page, pixel)
        save(page, "Saved.")
        assert process.wait(60) == 0
    assert (earlier.read_text(), portrait.with_name("practice-wall-2.csv").exists()) == ("another practice", True)


def test_the_wall_report_counts_a_zone_inside_another_and_what_it_left_out(page, portrait, capfd):
    corners = [(100, 100), (600, 100), (600, 900), (100, 900)]
    wall = WallSettings(corners_px=corners, size_m=(3, 4), zones={"large": (0, 0, 3, 3), "<small>": (1, 1, 2, 2)})
    hit = Event(id=1, kind="wall", ball_id=1, t_ns=0, pixel=(0, 0), wall_position=(1.5, 1.5))
    page.set_content(report(impacts_of([hit], 0, wall), wall, "practice", 3))
    expect(page.locator("#zones")).to_contain_text("large1100%<small>1100%")
    expect(page.locator("#summary")).to_contain_text("Left out3 turns")
    off = "--zone", "high", 0, 3, 1, 5, "--csv", portrait.with_suffix(".csv"), "--report", portrait.with_suffix(".html")
    assert "off the 3 by 4 m wall" in refused(capfd, "wall", portrait, "--size", 3, 4, *off)


def test_one_misplaced_point_of_five_is_the_one_that_is_blamed():
    rig, rng, right = sim_rig(), np.random.default_rng(0), []
    names = (
        "near-service-left",
        "near-service-centre",
        "near-service-right",
        "net-doubles-left",
        "far-baseline-doubles-right",
    )
    for wrong in 8 * names:
        shift_px = 25 * np.array([np.cos(angle := rng.uniform(0, 7)), np.sin(angle)])
        points = [one for one in clicked(rig, rng, 0.3) if one.name in names]
        points = [one._replace(pixel=tuple(one.pixel + shift_px * (one.name == wrong))) for one in points]
        try:
            fit_points(sim_calibration(), points)
        except InputError as error:
            right.append(getattr(error, "suspect", None) == wrong)
    print(sum(right), len(right))
    assert sum(right) >= 36
