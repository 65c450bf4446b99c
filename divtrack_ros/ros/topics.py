"""Publishers and subscriptions that work with whoever is on the other end."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CompressedImage, Image

from divtrack_ros.ros.parameters import given_names

IMAGE_TYPES = (Image, CompressedImage)
_POLICIES = (QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY, QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH)


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """Keeps firing while simulated time is paused."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _overrides(node: Node, topic: str, role: str) -> QoSOverridingOptions:
    """Only the policies that the user set: a declared one would freeze its first value."""
    prefix, given = f"qos_overrides.{node.resolve_topic_name(topic)}.{role}.", given_names(node)
    return QoSOverridingOptions([policy for policy in _POLICIES if prefix + policy.name.lower() in given])


def advertise(node: Node, kind: type, topic: str, depth: int) -> Any:
    return node.create_publisher(kind, topic, depth, qos_overriding_options=_overrides(node, topic, "publisher"))


class MatchedSubscription:
    """Follows the type and reliability of the topic's publishers as they come and go.

    A reliable subscription hears nothing from a best-effort camera, and a best-effort one loses most large images.
    """

    def __init__(
        self, node: Node, topic: str, kinds: tuple[type, ...], callback: Callable[[Any], None], depth: int = 1
    ) -> None:
        self.name: str = node.resolve_topic_name(topic)
        self._node, self._topic, self._callback, self._depth = node, topic, callback, depth
        self._kinds = {f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}": kind for kind in kinds}
        self._choice: tuple[type, ReliabilityPolicy] | None = None
        self._subscription: Any = None
        self._timer = steady_timer(node, 0.2, self._match)
        self._match()

    def describe_publishers(self) -> str:
        types = sorted({info.topic_type for info in self._node.get_publishers_info_by_topic(self.name)})
        if not types:
            return "nothing publishes it"
        usable = any(name in self._kinds for name in types)
        return "its publisher is silent" if usable else f"it carries {types[0]}, not {' or '.join(self._kinds)}"

    def _match(self) -> None:
        offers = [info for info in self._node.get_publishers_info_by_topic(self.name) if info.topic_type in self._kinds]
        if not offers:
            return
        kind = next(kind for name, kind in self._kinds.items() if any(info.topic_type == name for info in offers))
        reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in offers)
        choice = (kind, ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT)
        if choice != self._choice and self._subscription is not None:
            self._unsubscribe()  # a topic cannot take another type until the executor has let go of this
        elif choice != self._choice or self._subscription is None:
            self._choice = choice
            self._subscription = self._node.create_subscription(
                kind,
                self._topic,
                self._callback,
                QoSProfile(depth=self._depth, reliability=choice[1]),
                qos_overriding_options=_overrides(self._node, self._topic, "subscription"),
            )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._unsubscribe()
