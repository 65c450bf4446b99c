"""Publishers and subscriptions that work with whoever is on the other end."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from divtrack_ros.ros.parameters import given_names

IMAGE_TYPES = (Image, CompressedImage)
_POLICIES = (QoSPolicyKind.RELIABILITY, QoSPolicyKind.DURABILITY, QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH)


class _Choice(NamedTuple):
    kind: type
    reliable: bool
    latched: bool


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
    With `latched`, it also fetches a message that was published once, before it existed.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: tuple[type, ...],
        callback: Callable[[Any], None],
        depth: int = 1,
        latched: bool = False,
    ) -> None:
        self.name: str = node.resolve_topic_name(topic)
        self._node, self._topic, self._callback, self._depth, self._latched = node, topic, callback, depth, latched
        self._kinds = {f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}": kind for kind in kinds}
        self._choice = _Choice(kinds[-1 if self.name.endswith("/compressed") else 0], reliable=True, latched=False)
        self._subscription: Any = None
        self._timer = steady_timer(node, 0.2, self._match)
        self._match()

    def describe_publishers(self) -> str:
        types = sorted({info.topic_type for info in self._node.get_publishers_info_by_topic(self.name)})
        if not types:
            return "nothing publishes it"
        usable = any(name in self._kinds for name in types)
        return "its publisher is silent" if usable else f"it carries {types[0]}, not {' or '.join(self._kinds)}"

    def _offered(self) -> _Choice:
        offers = [info for info in self._node.get_publishers_info_by_topic(self.name) if info.topic_type in self._kinds]
        if not offers:
            return self._choice
        kind = next(kind for name, kind in self._kinds.items() if any(info.topic_type == name for info in offers))
        reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in offers)
        latched = all(info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for info in offers)
        return _Choice(kind, reliable, latched and self._latched)

    def _match(self) -> None:
        previous, self._choice = self._choice, self._offered()
        if self._subscription is None:
            kind, reliable, latched = self._choice
            reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
            self._subscription = self._node.create_subscription(
                kind,
                self._topic,
                self._callback,
                QoSProfile(depth=self._depth, reliability=reliability, durability=durability),
                qos_overriding_options=_overrides(self._node, self._topic, "subscription"),
                # The default callback would announce a mismatch that is about to be mended.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
        elif self._choice != previous:
            self._unsubscribe()  # a topic cannot take another type until the executor has let go of this

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._unsubscribe()
