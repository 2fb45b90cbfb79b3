"""A ROS 2 bridge for ballsight."""
