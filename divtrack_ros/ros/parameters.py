"""A settings class as a node's parameters."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from divtrack_ros.config import AnySettings, unknown_name
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.settings_files import read_settings_file


def given_names(node: Node) -> set[str]:
    """The parameters that the user gave this node. rclpy has no public way to ask."""
    return set(node._parameter_overrides)


def parameter_files() -> list[tuple[int, Path]]:
    """The files on the command line, each with its position there."""
    return [
        (index + 1, Path(sys.argv[index + 1])) for index, flag in enumerate(sys.argv[:-1]) if flag == "--params-file"
    ]


class Parameters(Generic[AnySettings]):
    def __init__(
        self, node: Node, defaults: AnySettings, on_change: Callable[[AnySettings], None] = lambda _: None
    ) -> None:
        self._on_change = on_change
        self._specs = specs = defaults.specs()
        self._check_given_names(node)
        for name, spec in specs.items():
            # ROS's own type check would refuse 1 for 1.0, so the settings check types and ranges themselves.
            descriptor = ParameterDescriptor(
                description=spec.meaning,
                additional_constraints=spec.allowed,
                read_only=not spec.live,
                dynamic_typing=True,
            )
            node.declare_parameter(name, spec.default, descriptor)
        self.current = defaults.changed({name: node.get_parameter(name).value for name in specs})
        node.add_on_set_parameters_callback(self._set)

    def _check_given_names(self, node: Node) -> None:
        given = given_names(node)
        for name in sorted(given - self._specs.keys() - {"use_sim_time"}):
            if name.startswith("qos_overrides."):
                continue
            # A file addressed to every node holds other nodes' parameters too, so only a near miss is fatal.
            if difflib.get_close_matches(name.lower(), self._specs, 1, 0.8):
                raise unknown_name("setting", name, self._specs)
            node.get_logger().warning(str(unknown_name("setting", name, self._specs)))
        for _, path in parameter_files():
            if (missed := self._names_in(path)) and not missed & given:
                raise InvalidSetting(
                    f"{path} sets {', '.join(sorted(missed))}, but not for the node {node.get_fully_qualified_name()}; "
                    "begin the file with `/**:` to address every node"
                )

    def _names_in(self, path: Path) -> set[str]:
        try:
            return read_settings_file(path).keys() & self._specs.keys()
        except InvalidSetting:  # ROS has read the file, so it only addresses several nodes
            return set()

    def _set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self.current = self.current.changed({p.name: p.value for p in parameters if p.name in self._specs})
        except InvalidSetting as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._on_change(self.current)
        return SetParametersResult(successful=True)
