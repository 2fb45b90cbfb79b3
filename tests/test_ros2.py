"""The ROS 2 bridge on a stand-in for rclpy, with every message checked against the real definitions by rosbags."""

import dataclasses
import importlib
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from clients import EXPECTED, repeating, until
from helpers import SIM_POSE, free_endpoint, rectified_sim

STORE = get_typestore(Stores.ROS2_HUMBLE)


def build(name, fields):
    """Through CDR and back, which refuses a missing, unknown or ill-typed field."""

    def convert(kind, value):
        node, details = kind
        if node.name == "NAME":
            return make(details, value)
        if node.name == "BASE":
            return value[0] if isinstance(value, bytes) else value
        items = [convert(details[0], item) for item in value]
        return items if details[0][0].name == "NAME" else np.array(items, details[0][1][0])

    def make(name, fields):
        kinds = dict(STORE.fielddefs[name][1])
        return STORE.types[name](**{key: convert(kinds[key], value) for key, value in fields.items()})

    return STORE.deserialize_cdr(STORE.serialize_cdr(make(name, fields), name), name)


@pytest.fixture
def start(monkeypatch):
    class Node:
        def __init__(self, name):
            self.sent, self.timers, self.callbacks, self.logger = {}, [], {}, MagicMock()

        def declare_parameter(self, name, default):
            return SimpleNamespace(value=self.parameters.get(name, default))

        def get_clock(self):
            return SimpleNamespace(now=lambda: SimpleNamespace(nanoseconds=time.time_ns()))

        def get_logger(self):
            return self.logger

        def create_publisher(self, kind, topic, quality):
            return SimpleNamespace(publish=lambda fields: self.sent.update({topic: build(kind.name, fields)}))

        def create_timer(self, period_s, callback):
            self.timers.append(callback)

        def create_subscription(self, kind, topic, callback, quality):
            assert kind.name in STORE.types
            self.callbacks[topic] = callback

        def spin_once(self):
            for timer in self.timers:
                timer()
            return self.sent

    for name in ("rclpy", "rclpy.duration", "rclpy.executors", "rclpy.qos", "rclpy.time", "tf2_ros"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    monkeypatch.setitem(sys.modules, "rclpy.node", SimpleNamespace(Node=Node))
    monkeypatch.setitem(sys.modules, "rosidl_runtime_py", SimpleNamespace(set_message_fields=dict.update))
    kinds = SimpleNamespace(get_message=lambda name: type("Message", (dict,), {"name": name}))
    monkeypatch.setitem(sys.modules, "rosidl_runtime_py.utilities", kinds)
    monkeypatch.delitem(sys.modules, "ballsight_ros.bridge", raising=False)
    bridges = []

    def start(**parameters):
        Node.parameters = parameters
        bridges.append(importlib.import_module("ballsight_ros.bridge").Bridge())
        return bridges[-1]

    start.node = Node
    yield start
    for bridge in bridges:
        bridge._ballsight.close()


def test_a_ball_goes_out_on_the_nodes_clock_and_only_while_it_is_valid(start):
    with repeating() as (publisher, keys):
        bridge = start(endpoint=publisher.endpoint)
        sent = until(bridge.spin_once, lambda sent: "~/ball" in sent)
        landing, expected = sent["~/landing"], EXPECTED["tracking"]
        assert list(dataclasses.astuple(landing.pose.pose.position)[:3]) == expected["landing"]
        t_s = landing.header.stamp.sec + landing.header.stamp.nanosec / 1e9
        assert t_s == pytest.approx(expected["landing_t_ns"] / 1e9 + time.time() - time.monotonic(), abs=0.01)
        covariance = sent["~/intercept"].pose.covariance.reshape(6, 6)
        assert covariance[1:3, 1:3].tolist() == keys["ball"]["intercept"]["covariance"]
        assert (len(sent["~/path"].poses), sent["~/status"].level) == (len(keys["ball"]["path"]), 0)
        keys["status"] = "lens_fogged"
        until(bridge.spin_once, lambda sent: "lens_fogged" in sent["~/status"].message)
        sent.clear()
        time.sleep(0.05)
        assert bridge.spin_once().keys() == {"~/status"}


def test_a_fixed_cameras_plane_is_moved_and_a_note_is_passed_on(start):
    with repeating() as (publisher, keys):
        keys["ball"]["first_bounce"], heard = keys["ball"]["landing"], {}
        for order in ("hit_at", "note"):
            publisher.side.offer(order, lambda question: heard.update(question) or {})
        bridge = start(endpoint=publisher.endpoint)
        sent = until(bridge.spin_once, lambda sent: "~/ball" in sent)
        assert sent["~/first_bounce"].pose.pose == sent["~/landing"].pose.pose
        bridge.callbacks["~/note"](build("std_msgs/msg/String", {"data": "swung"}))
        bridge.callbacks["~/plane_x"](build("std_msgs/msg/Float64", {"data": 1.25}))
        until(bridge.spin_once, lambda _: (heard.get("plane_x"), heard.get("text")) == (1.25, "swung"))
        bridge.callbacks["~/plane_x"](build("std_msgs/msg/Float64", {"data": 1e3}))
        assert "within 100 m" in bridge.logger.warning.call_args.args[0]


@pytest.mark.parametrize("kind", ["odometry", "tf"])
def test_poses_come_from_odometry_or_tf(start, kind):
    def feed(frame_id="court"):
        header = {
            "stamp": dict(zip(("sec", "nanosec"), divmod(time.time_ns(), 10**9), strict=True)),
            "frame_id": frame_id,
        }
        place, turn = {"x": 1.0, "y": 2.0, "z": 0.0}, {"x": 0.0, "y": 0.0, "z": 0.6, "w": 0.8}
        fields, covariance = {"header": header, "child_frame_id": "base_link"}, (1e-4 * np.eye(6)).ravel()
        if kind == "tf":
            fields["transform"] = {"translation": place, "rotation": turn}
            bridge._tf.lookup_transform.return_value = build("geometry_msgs/msg/TransformStamped", fields)
        else:
            fields["pose"] = {"pose": {"position": place, "orientation": turn}, "covariance": covariance}
            fields["twist"] = {"twist": {"linear": place, "angular": place}, "covariance": covariance}
            bridge.callbacks["odom"](build("nav_msgs/msg/Odometry", fields))
        bridge.spin_once()
        return publisher.poses.take()

    with repeating(base={"pose_endpoint": (poses := free_endpoint())}) as (publisher, _):
        bridge = start(endpoint=publisher.endpoint, pose_endpoint=poses, poses=kind)
        bridge.callbacks["~/plane_x"](build("std_msgs/msg/Float64", {"data": 1.25}))
        pose = until(feed, bool)[0]
        assert (pose.position, pose.quaternion_xyzw, pose.plane_x) == ((1, 2, 0), (0, 0, 0.6, 0.8), 1.25)
        if kind == "odometry":
            assert pose.covariance[5][5] == 1e-4
            feed("odom")
            assert "use poses:=tf" in bridge.logger.warning.call_args.args[0]


@pytest.mark.real_time
def test_image_topics_and_camera_info_are_tracked(start, monkeypatch, tmp_path):
    (tmp_path / "robot.toml").write_text(SIM_POSE)
    start.node.parameters = {"config": str(tmp_path / "robot.toml"), "endpoint": free_endpoint(), "device": "cpu"}
    monkeypatch.delitem(sys.modules, "ballsight_ros.image_node", raising=False)
    node, sim, states = importlib.import_module("ballsight_ros.image_node").ImageNode(), rectified_sim(), []
    (fx, fy, cx, cy), clock = sim.calibration.lenses[0][:4], SimpleNamespace(ns=time.monotonic_ns())
    monkeypatch.setattr(time, "time_ns", lambda: time.monotonic_ns())
    with node.resources:
        for eye, shift in (("left", 0), ("right", -0.12 * fx)):
            matrices = {"k": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "p": [fx, 0, cx, shift, 0, fy, cy, 0, 0, 0, 1, 0]}
            keys = {"width": 672, "height": 376, "d": [], "r": np.eye(3).ravel(), "distortion_model": ""}
            node.callbacks[f"{eye}/camera_info"](SimpleNamespace(**matrices, **keys))
        step, images = node._tracker.step, [sim.render(index).copy() for index in range(55)]
        monkeypatch.setattr(node._tracker, "step", lambda *given: states.append(step(*given)))
        for index, image in enumerate(images):
            clock.ns = clock.ns + 10**9 // 60 if index else time.monotonic_ns()
            time.sleep(max(0, clock.ns - time.monotonic_ns()) / 1e9)
            header = SimpleNamespace(stamp=SimpleNamespace(sec=clock.ns // 10**9, nanosec=clock.ns % 10**9))
            for eye, pixels in zip(("left", "right"), np.hsplit(image[..., ::-1], 2), strict=True):
                keys = {"header": header, "width": 672, "height": 376, "step": 3 * 672, "encoding": "rgb8"}
                node.callbacks[f"{eye}/image"](SimpleNamespace(data=pixels.tobytes(), **keys))
    assert states[-1].ball.landing.position == pytest.approx(sim.rally.shots[0].contacts[0][1], abs=0.3)
