"""The Python and the C++ client behind one face, and a stand-in service that repeats a message."""

import json
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import msgpack

from ballsight.config.settings import Settings
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight_proto import BasePose, ShotDecider, Subscriber, clock_id, earliest_within, sigma_m

GOLDEN = Path(__file__).parents[1] / "proto/golden"
EXPECTED = json.loads((GOLDEN / "expected.json").read_text())


def skewed(t_ns):
    return t_ns + 3600 * 10**9 + t_ns // 10_000


def view(state):
    """The same keys as the C++ probe prints."""
    keys = {"status": state.status, "seq": state.seq, "t_capture_ns": state.t_capture_ns, "others": len(state.others)}
    if ball := state.ball:
        keys |= {"event_t_ns": state.events[-1].t_ns, "landing": ball.landing.position}
        keys |= {"landing_t_ns": ball.landing.t_ns, "velocity_covariance": ball.intercept.velocity_covariance}
        keys["ahead"] = ball.state_at(state.t_capture_ns + 123_456_789).position
    return keys


@contextmanager
def python_client(endpoint, poses="", key="", clock="own"):
    now = time.monotonic_ns if clock == "own" else lambda: skewed(time.monotonic_ns())
    with Subscriber(endpoint, key=key or None, pose_endpoint=poses or None, clock=now) as client:
        decider = ShotDecider()

        def ask(line=""):
            state = client.latest()
            keys = {"may_act": bool(state), "why_not": client.why_not(), "clock_error_ns": client.clock_error_ns}
            if line == "height":
                client.hit_at(height=1.25, timeout_s=0)
            if line == "note":
                keys["sent"] = client.note("swung")
            if state and line == "hitting":
                knot, covariance = earliest_within(state, (hit := state.ball.intercept).position, 0.8)
                keys |= {"reach": knot.position, "reach_covariance": covariance, "sigma_m": sigma_m(hit)}
                keys["decision"] = ("wait", "go", "leave").index(decider.decide(state, hit.t_ns))
            if line == "pose":
                pose = BasePose(t_ns=now(), position=(1, 2, 0), quaternion_xyzw=(0, 0, 0, 1), plane_x=1.5)
                keys |= {"pose_t_ns": pose.t_ns, "sent": client.send_pose(pose)}
            return keys | (view(state) if state else {})

        yield ask


@contextmanager
def cpp_client(probe, endpoint, poses="", key="", clock="own"):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([probe, "watch", endpoint, poses, key, clock], **pipes) as client:

        def ask(line=""):
            print(line, file=client.stdin, flush=True)
            return json.loads(client.stdout.readline())

        yield ask


def until(ask, wanted, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not wanted(answer := ask()):
        assert time.monotonic() < deadline_s, answer
        time.sleep(0.01)
    return answer


@contextmanager
def repeating(name="tracking", endpoint=PRIVATE_ENDPOINT, **sections):
    """Yields the publisher, and the map that it sends a hundred times a second, on this machine's clock."""
    keys, stop = golden(name), threading.Event()
    with closing(Publisher(endpoint, Settings.model_validate(sections))) as publisher:
        keys["side_port"] = publisher._side_port

        def send():
            while not stop.wait(0.01):
                publisher._socket.send(msgpack.packb(keys))

        (thread := threading.Thread(target=send)).start()
        try:
            yield publisher, keys
        finally:
            stop.set()
            thread.join()


def golden(name):
    """Its instants are soon after this machine's boot, so it is made valid for long enough."""
    keys = msgpack.unpackb((GOLDEN / f"{name}.msgpack").read_bytes()) | {"clock_id": clock_id()}
    return keys | ({"valid_for_ns": time.monotonic_ns() + 10**12} if keys.get("valid_for_ns") else {})
