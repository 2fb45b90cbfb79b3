<?xml version="1.0"?>
<package format="3">
  <name>ballsight_ros</name>
  <version>0.2.0</version>
  <description>ballsight's states as standard messages, and the base's pose from odometry or tf</description>
  <maintainer email="ballsight@example.invalid">ballsight</maintainer>
  <license>See the repository</license>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosidl_runtime_py</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <export><build_type>ament_python</build_type></export>
</package>
