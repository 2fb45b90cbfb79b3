"""Both clients, held to the same messages and the same rules."""

import json
import random
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import msgpack
import numpy as np
import pytest
import zmq

from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.config.settings import Settings
from ballsight.publish.publisher import Publisher
from ballsight_proto import MessageError, decode
from ballsight_proto.schema import schema
from ballsight_proto.sync import Offset, better
from ballsight_proto.wire import decode_pose
from clients import EXPECTED, GOLDEN, cpp_client, golden, python_client, repeating, skewed, until, view
from helpers import free_endpoint


@pytest.fixture(params=["python", "c++"])
def client(request):
    return python_client if request.param == "python" else partial(cpp_client, request.getfixturevalue("cpp") / "probe")


def python_decode(payload):
    try:
        return view(decode(payload)) | {"decoded": True}
    except MessageError:
        return {"decoded": False}


def cpp_decode(cpp, paths):
    lines = subprocess.check_output([cpp / "probe", "decode", *paths], text=True, errors="replace")
    return lines.split("}\n")[:-1]


@pytest.mark.parametrize("language", ["python", "c++"])
@pytest.mark.parametrize("name", EXPECTED)
def test_golden_messages(request, language, name):
    path = GOLDEN / f"{name}.msgpack"
    if language == "python":
        seen = python_decode(path.read_bytes())
    else:
        seen = json.loads(cpp_decode(request.getfixturevalue("cpp"), [path])[0] + "}")
    assert seen.keys() == EXPECTED[name].keys() - {"may_act"}
    for key, value in seen.items():
        wanted = EXPECTED[name][key]
        assert np.allclose(value, wanted, 0, 1e-9) if isinstance(wanted, list) else value == wanted


def test_the_rule_on_when_to_act(client):
    with repeating() as (publisher, keys), client(publisher.endpoint) as ask:
        cases = [(golden(name), expected["may_act"]) for name, expected in EXPECTED.items()]
        cases += [(golden("tracking") | change, False) for change in ({"origin": "sim"}, {"valid_for_ns": 1})]
        for seq, (message, may_act) in enumerate(cases):
            keys.update(golden("tracking") | {"seq": -1})
            until(ask, lambda answer: answer.get("seq") == -1)
            keys.update(dict.fromkeys(keys) | message | {"seq": seq})
            assert until(ask, lambda answer: answer.get("seq") != -1)["may_act"] is may_act


def test_an_hour_apart_and_drifting_instants_and_poses_are_converted(client):
    poses = free_endpoint()
    with (
        repeating(base={"pose_endpoint": poses}) as (publisher, keys),
        client(publisher.endpoint, poses, clock="skewed") as ask,
    ):
        answer = until(ask, lambda answer: answer["may_act"] and answer["clock_error_ns"] < 1e6)
        offset_ns = skewed(now_ns := time.monotonic_ns()) - now_ns
        for key in ("t_capture_ns", "landing_t_ns", "event_t_ns"):
            assert answer[key] == pytest.approx(EXPECTED["tracking"][key] + offset_ns, abs=5e6)
        assert answer["ahead"] == pytest.approx(EXPECTED["tracking"]["ahead"])
        sent_ns = []
        (*_, pose) = until(lambda: sent_ns.append(ask("pose")["pose_t_ns"]) or publisher.poses.take(), bool)
        assert min(abs(skewed(pose.t_ns) - t_ns) for t_ns in sent_ns) < 2e6
        assert (pose.position, pose.plane_x) == ((1, 2, 0), 1.5)
        keys["clock_id"] = "after a reboot"  # which the side socket does not confirm
        assert "not synchronised" in until(ask, lambda answer: not answer["may_act"])["why_not"]
        assert not ask("pose")["sent"]


def test_the_bound_holds_on_a_lopsided_network_and_through_a_step():
    rng, best = random.Random(0), None
    for tick in range(3000):
        step_ns, t_ns = 10**9 * (tick > 2000), tick * 10**8
        out_ns, back_ns = (round(1e5 + rng.expovariate(1 / mean_ns)) for mean_ns in (3e6, 3e5))
        half_ns, service_ns = (out_ns + back_ns + 1) // 2, skewed(t_ns + out_ns) + step_ns
        best = better(best, Offset("a", service_ns - (t_ns + half_ns), half_ns, t_ns))
        error_ns = abs(best.offset_ns - (skewed(t_ns) + step_ns - t_ns))
        assert error_ns <= best.error_ns(t_ns) + 1000


def test_off_loopback_only_an_allowed_key_hears_or_is_heard(client, tmp_path):
    for folder, names in (("ours", ["robot", "revoked"]), ("theirs", ["robot"])):
        assert main(["keys", str(tmp_path / folder), *names]) == 0
    (tmp_path / "ours/allowed/revoked.public").unlink()
    assert main(["keys", str(tmp_path / "ours"), "robot"]) == 2
    assert (tmp_path / "ours/service.secret").stat().st_mode & 0o077 == 0
    endpoint, poses = free_endpoint(), free_endpoint()
    sections = {"base": {"pose_endpoint": poses.replace("127.0.0.1", "*")}, "network": {"keys": tmp_path / "ours"}}
    with repeating("tracking", endpoint.replace("127.0.0.1", "*"), **sections) as (publisher, keys):
        with client(endpoint, poses, tmp_path / "ours/robot.secret", "skewed") as ask:
            until(lambda: ask("pose") and publisher.poses.take(), bool)
            assert ask()["may_act"]
        for key in (tmp_path / "ours/revoked.secret", tmp_path / "theirs/robot.secret", ""):
            with client(endpoint, poses, key) as ask:
                time.sleep(0.3)
                assert ask()["why_not"].startswith("nothing has come")
                assert "key" in ask()["why_not"]
        with zmq.Context() as context, context.socket(zmq.DEALER) as asker, context.socket(zmq.PUB) as sender:
            asker.linger = sender.linger = 0
            asker.connect(f"tcp://127.0.0.1:{keys['side_port']}")
            sender.connect(poses)
            asker.send(msgpack.packb({"ask": "clock"}))
            assert not asker.poll(300)
            sender.send(b"junk")
            time.sleep(0.1)
            publisher.poses.take()
            assert "malformed" not in publisher.poses.dropped


def test_an_open_bind_needs_its_setting():
    with pytest.raises(InputError, match="ballsight keys"):
        Publisher("tcp://127.0.0.1:*", Settings.model_validate({"base": {"pose_endpoint": "tcp://*:*"}}))
    with closing(Publisher("tcp://*:*", Settings.model_validate({"network": {"open": True}}))) as publisher:
        assert publisher.endpoint.startswith("tcp://0.0.0.0:")


def test_bad_poses_are_counted_and_dropped():
    def pose(**changes):
        keys = {"t_ns": time.monotonic_ns(), "position": [0, 0, 0], "quaternion_xyzw": [0, 0, 0, 1]}
        return msgpack.packb(keys | changes)

    with (
        repeating(base={"pose_endpoint": (endpoint := free_endpoint())}) as (publisher, _),
        zmq.Context() as context,
        context.socket(zmq.PUB) as sender,
    ):
        sender.connect(endpoint)
        until(lambda: sender.send(pose()) or publisher.poses.take(), bool)
        for payload in (b"\xc1", pose(quaternion_xyzw=[0, 0, 0, 0]), pose(pad="x" * 2000), pose(t_ns=time.time_ns())):
            sender.send(payload)
        until(lambda: publisher.poses.take() or publisher.poses.dropped.total(), lambda total: total == 4)
        assert publisher.poses.dropped == {"malformed": 2, "oversized": 1, "bad_time": 1}
        until(
            lambda: [sender.send(pose()) for _ in range(400)] and publisher.poses.take(),
            lambda _: publisher.poses.dropped["flooding"],
        )


def test_the_cpp_controllers_calls_allocate_nothing(cpp):
    with repeating() as (publisher, _), cpp_client(cpp / "probe", publisher.endpoint) as ask:
        answer = until(partial(ask, "time"), lambda answer: answer["may_act"])
    assert (answer["allocations"], answer["mean_height"] > 0) == (0, True)


def mutants(payload, count):
    rng = random.Random(0)
    for _ in range(count):
        changed = bytearray(payload)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(changed))
            changed[at : at + rng.choice((0, 1, 1, 1, 9))] = rng.randbytes(rng.choice((0, 1, 1, 1, 5)))
        yield bytes(changed)


def test_fuzzed_messages_and_poses_give_only_clear_errors():
    pose = msgpack.packb({"t_ns": 1, "position": [0.0] * 3, "quaternion_xyzw": [0, 0, 0, 1.0], "plane_x": 2.0})
    for reader, payload in ((decode, (GOLDEN / "unknown_keys.msgpack").read_bytes()), (decode_pose, pose)):
        refused = 0
        for mutant in (*mutants(payload, 5000), b"\x91" * 1000, b"\xdd\xff\xff\xff\xff"):
            try:
                reader(mutant)
            except MessageError:
                refused += 1
        assert 2000 < refused < 5000


def test_fuzzed_messages_never_crash_the_cpp_decoder(cpp, tmp_path):
    payloads = [*mutants((GOLDEN / "tracking.msgpack").read_bytes(), 1500), b"\x91" * 9000, b"\xdd\xff\xff\xff\xff"]
    for index, payload in enumerate(payloads):
        (tmp_path / str(index)).write_bytes(payload)
    assert sum(line.endswith("false") for line in cpp_decode(cpp, tmp_path.iterdir())) > 700


def test_the_schema_document_is_current():
    assert (GOLDEN.parent / "schema.json").read_text().strip() == schema()


@pytest.mark.real_time
def test_the_example_controller_meets_shots_from_the_live_service(cpp):
    script = [sys.executable, GOLDEN.parents[1] / "bench/rally.py", cpp / "controller"]
    met = subprocess.check_output([*script, "--shots", "6", "--resolution", "VGA"], text=True, timeout=200)
    assert int(met.split()[1]) >= 3, met  # the rate is a benchmark's to judge, on an idle machine


def test_both_clients_give_the_same_help_to_a_controller(cpp):
    with (
        repeating() as (publisher, _),
        python_client(publisher.endpoint) as one,
        cpp_client(cpp / "probe", publisher.endpoint) as other,
    ):
        answers = [until(partial(ask, "hitting"), lambda seen: "reach" in seen) for ask in (one, other)]
    for key in ("reach", "reach_covariance", "sigma_m", "decision"):
        assert np.allclose(answers[0][key], answers[1][key], 1e-9, 0)
    assert (
        0.7
        < np.linalg.norm(np.subtract(answers[0]["reach"], golden("tracking")["ball"]["intercept"]["position"]))
        <= 0.8
    )


def test_nothing_may_be_acted_on_until_the_service_has_taken_the_height(client):
    with repeating() as (publisher, keys), client(publisher.endpoint) as ask:
        heard = []
        for name in ("hit_at", "note"):
            publisher.side.offer(name, lambda question: heard.append(question) or {})
        until(ask, lambda seen: seen["may_act"])
        assert ask("note")["sent"]
        ask("height")
        assert "has not taken" in ask()["why_not"]
        until(ask, lambda _: len(heard) > 3)  # it goes on asking, as it would after a restart
        assert {"ask": "note", "text": "swung"} in heard
        assert heard[-1] == {"ask": "hit_at", "plane_x": None, "height": 1.25}
        keys["health"] |= {"hit_height": 1.25, "takes_poses": False}
        until(ask, lambda seen: seen["may_act"])


def test_a_fixed_camera_is_sent_no_pose(client):
    with repeating() as (publisher, keys), client(publisher.endpoint, free_endpoint()) as ask:
        keys["health"]["takes_poses"] = False
        until(ask, lambda seen: seen["may_act"])
        until(partial(ask, "pose"), lambda seen: not seen["sent"])
