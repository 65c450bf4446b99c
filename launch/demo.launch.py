"""A camera, the tracker and a call to init_target. Also takes tracker.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from divtrack_ros.ros.demo import demo_nodes
from divtrack_ros.ros.processes import PACKAGE, transport_environment
from launch import LaunchContext, LaunchDescription


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    viewer = IfCondition(LaunchConfiguration("viewer")).evaluate(context)

    def on_exit(event: object, _: LaunchContext) -> Shutdown | None:
        """The demo is over when its client has finished, or when anything has failed."""
        return Shutdown() if event.returncode or event.process_name.startswith("demo_node") else None

    return [
        Node(
            package=PACKAGE,
            executable=executable,
            namespace=given["namespace"],
            parameters=[{name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}],
            remappings=[("/camera/image_raw", given["image_topic"])],
            additional_env=transport_environment(context.environment),
            output="screen",
            on_exit=on_exit,
        )
        for executable, values in demo_nodes(given["source"], given["box"], viewer).items()
        if executable != "viewer_node"  # tracker.launch.py starts it
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "source", default_value="", description="a video or a webcam; default: a generated scene"
            ),
            DeclareLaunchArgument("box", default_value="", description="left,top,width,height on the first frame"),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(str(Path(__file__).with_name("tracker.launch.py")))),
            OpaqueFunction(function=nodes),
        ]
    )
