from setuptools import setup

setup(
    name="ballsight_ros",
    version="0.2.0",
    packages=["ballsight_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/ballsight_ros"]),
        ("share/ballsight_ros", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["bridge = ballsight_ros.bridge:main", "tracker = ballsight_ros.image_node:main"]},
)
