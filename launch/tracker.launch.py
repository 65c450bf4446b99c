"""Starts the tracker, and optionally the browser view and the example follower."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import evaluate_condition_expression
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node

from divtrack_ros.ros.processes import PACKAGE, camera_info_beside, transport_environment
from launch import LaunchContext, LaunchDescription

ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "sensor_msgs/Image or CompressedImage"),
    "camera_info_topic": ("", "default: camera_info beside the image topic"),
    "depth_topic": ("depth", "depth aligned to the image"),
    "tracker": ("", "default: the parameter file's, else det"),
    "device": ("", "auto, cpu, cuda or cuda:N; default: the parameter file's, else auto"),
    "weights_folder": ("", "searched first for weights and backbones"),
    "params_file": ("", "see config/tracker.yaml"),
    "namespace": ("", "one for each camera"),
    "use_sim_time": ("", "true or false"),
    "viewer": ("false", "serve the browser view"),
    "viewer_host": ("127.0.0.1", "any but loopback needs DIVTRACK_VIEWER_TOKEN"),
    "viewer_port": ("8080", "one for each camera"),
    "follower": ("false", "run the example controller"),
    "cmd_vel_topic": ("follower/cmd_vel", "the follower's output; the default moves no robot"),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations

    def enabled(name: str) -> bool:
        return evaluate_condition_expression(context, [TextSubstitution(text=given[name])])

    clock = {"use_sim_time": enabled("use_sim_time")} if given["use_sim_time"] else {}
    remappings = [
        ("image", given["image_topic"]),
        ("camera_info", given["camera_info_topic"] or camera_info_beside(given["image_topic"])),
        ("depth", given["depth_topic"]),
        ("follower/cmd_vel", given["cmd_vel_topic"]),
    ]

    def node(executable: str, *parameters: object, **options: object) -> Node:
        return Node(
            package=PACKAGE,
            executable=executable,
            namespace=given["namespace"],
            parameters=[entry for entry in (*parameters, clock) if entry],
            remappings=remappings,
            additional_env=transport_environment(context.environment),
            output="screen",
            **options,
        )

    # launch_ros would only warn about a missing file, and run with the defaults.
    params_file = given["params_file"] and Path(given["params_file"]).expanduser().resolve(strict=True)
    settings = {name: given[name] for name in ("tracker", "device", "weights_folder") if given[name]}
    chosen = [node("tracker_node", params_file, settings, on_exit=Shutdown())]
    if enabled("viewer"):
        chosen.append(node("viewer_node", {"host": given["viewer_host"], "port": int(given["viewer_port"])}))
    if enabled("follower"):
        chosen.append(node("follower_node"))
    return chosen


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
