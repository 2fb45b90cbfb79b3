"""The node. It publishes a ball only while a robot may act on it, and every stamp is on the node's clock."""

from contextlib import suppress
from typing import Any

import rclpy
import tf2_ros
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from rosidl_runtime_py import set_message_fields
from rosidl_runtime_py.utilities import get_message

from ballsight_proto import DEFAULT_ENDPOINT, Subscriber
from ballsight_ros.convert import TOPICS, Fields, ball_fields, base_pose, status_fields

PARAMETERS = {
    "endpoint": DEFAULT_ENDPOINT,
    "pose_endpoint": "tcp://127.0.0.1:5556",
    "key": "",
    "accept": "live",
    "court_frame": "court",
    "base_frame": "base_link",
    "poses": "none",
    "use_covariance": True,
    "hits_at_height": False,
}
POLL_S, TF_S, STATUS_S = 0.001, 0.005, 0.1
LIFESPAN_NS, QUEUED_NOTES = 50_000_000, 10


class Bridge(Node):
    def __init__(self) -> None:
        super().__init__("ballsight")
        self._given = given = {name: self.declare_parameter(name, value).value for name, value in PARAMETERS.items()}
        if given["poses"] not in ("none", "odometry", "tf"):
            raise ValueError(f"poses takes none, odometry or tf, not {given['poses']!r}")
        self._ballsight = Subscriber(
            given["endpoint"],
            accept=given["accept"],
            key=given["key"] or None,
            pose_endpoint=None if given["poses"] == "none" else given["pose_endpoint"],
            clock=lambda: self.get_clock().now().nanoseconds,
        )
        fresh = QoSProfile(depth=1, lifespan=Duration(nanoseconds=LIFESPAN_NS))
        self._topics = {name: self.create_publisher(get_message(TOPICS[name]), f"~/{name}", fresh) for name in TOPICS}
        self._plane_x: float | None = None
        self._t_pose_ns, self._acting = 0, False
        self.create_timer(POLL_S, self._forward)
        self.create_timer(STATUS_S, self._report)
        self.create_subscription(get_message("std_msgs/msg/Float64"), "~/plane_x", self._move_plane, 1)
        self.create_subscription(get_message("std_msgs/msg/String"), "~/note", self._note, QUEUED_NOTES)
        if given["poses"] == "odometry":
            odometry = get_message("nav_msgs/msg/Odometry")
            self.create_subscription(odometry, "odom", self._take_odometry, qos_profile_sensor_data)
        elif given["poses"] == "tf":
            self._tf = tf2_ros.Buffer()
            self._listener = tf2_ros.TransformListener(self._tf, self)
            self.create_timer(TF_S, self._take_transform)

    def _publish(self, topic: str, fields: Fields) -> None:
        set_message_fields(message := get_message(TOPICS[topic])(), fields)
        self._topics[topic].publish(message)

    def _report(self) -> None:
        objection = self._ballsight.why_not()
        self._acting = objection is None
        self._publish("status", status_fields(objection))

    def _forward(self) -> None:
        state, given = self._ballsight.receive(), self._given
        if state and state.ball and state.t_capture_ns is not None and self._ballsight.may_act(state):
            at_height = given["hits_at_height"]
            topics = ball_fields(state.ball, state.t_capture_ns, given["court_frame"], hits_at_height=at_height)
            for topic, fields in topics.items():
                self._publish(topic, fields)
        if self._acting != (self._ballsight.why_not() is None):
            self._report()

    def _move_plane(self, message: Any) -> None:
        if self._given["poses"] != "none":
            self._plane_x = message.data  # it goes with the next pose
            return
        try:
            self._ballsight.hit_at(plane_x=message.data, timeout_s=0)
        except ValueError as error:
            self.get_logger().warning(f"the plane was not changed: {error}", throttle_duration_sec=5)

    def _note(self, message: Any) -> None:
        try:
            self._ballsight.note(message.data)
        except ValueError as error:
            self.get_logger().warning(f"the note was not sent: {error}", throttle_duration_sec=5)

    def _take_odometry(self, message: Any) -> None:
        frames, wanted = (message.header.frame_id, message.child_frame_id), ("court_frame", "base_frame")
        if frames != tuple(self._given[name] for name in wanted):
            self._complain(f"the odometry is between {frames}, not the {' and '.join(wanted)}: use poses:=tf")
            return
        pose, covariance = message.pose.pose, message.pose.covariance if self._given["use_covariance"] else ()
        self._send(message.header.stamp, pose.position, pose.orientation, covariance)

    def _take_transform(self) -> None:
        try:
            found = self._tf.lookup_transform(self._given["court_frame"], self._given["base_frame"], Time())
        except tf2_ros.TransformException as error:
            self._complain(str(error))
            return
        self._send(found.header.stamp, found.transform.translation, found.transform.rotation, ())

    def _send(self, stamp: Any, place: Any, turn: Any, covariance: Any) -> None:
        try:
            pose = base_pose(stamp, place, turn, covariance, self._plane_x)
        except ValueError as error:
            self._complain(str(error))
            return
        if pose.t_ns != self._t_pose_ns:
            self._t_pose_ns = pose.t_ns
            self._ballsight.send_pose(pose)

    def _complain(self, reason: str) -> None:
        self.get_logger().warning(f"no pose was sent: {reason}", throttle_duration_sec=5)


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Bridge())
