"""The other end of the tracker node: a camera, a caller and a listener, over real DDS."""

import array
import itertools
import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from tempfile import TemporaryFile

import rclpy
from builtin_interfaces.msg import Time
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage, Image
from staging import START, image_fields, scene
from std_msgs.msg import Header

from divtrack_ros.geometry import overlap
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import from_bounding_box
from divtrack_ros.ros.processes import node_process
from divtrack_ros.srv import InitTarget, StopTarget

PATIENCE = 60
LOST, UNCERTAIN, TRACKING = TrackedObject.LOST, TrackedObject.UNCERTAIN, TrackedObject.TRACKING
_namespaces = (f"/rig{number}" for number in itertools.count())


def wait_for(condition, what="", nudge=None, nudge_seconds=0.1):
    """The first true value of `condition`. `nudge` is repeated meanwhile, for messages that may be lost."""
    deadline, next_nudge = time.monotonic() + PATIENCE, 0
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting {what}"
        if nudge and time.monotonic() > next_nudge:
            nudge()
            next_nudge = time.monotonic() + nudge_seconds
        time.sleep(0.002)
    return value


def to_stamp(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def to_message(fields):
    return (CompressedImage if "format" in fields else Image)(**fields | {"data": array.array("B", fields["data"])})


def on(tracked, box, least=0.7):
    return tracked.state == TRACKING and overlap(from_bounding_box(tracked.bbox), box) > least


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        self.namespace = next(_namespaces)
        self.node = rclpy.create_node("rig", namespace=self.namespace)
        self.heard = defaultdict(list)
        self.time = 100.0
        self.camera = None
        self.quiet = False
        self._clients, self._closing = {}, False
        self._log = self.enter_context(TemporaryFile("a+"))  # noqa: SIM115
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self.callback(self._shut_down)
        self.tracked = self.listen(TrackedObject, "tracked_object")

    def _spin(self):
        while not self._closing:
            try:
                self.executor.spin_once(timeout_sec=0.02)
            except rclpy.executors.InvalidHandle:  # a test has just destroyed something that was being waited on
                continue

    def _shut_down(self):
        self._closing = True
        self._thread.join()
        self.executor.shutdown()
        self.node.destroy_node()
        if not self.quiet:
            print(self.log)

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def run(self, executable, parameters=None, remappings=None, **options):
        remappings = {"__ns": self.namespace, **(remappings or {})}
        return self.enter_context(
            node_process(executable, parameters, remappings, stdout=self._log, stderr=self._log, **options)
        )

    def run_tracker(self, remappings=None, arguments=(), **parameters):
        """Tests feed frames one at a time on a busy machine, so by default nothing times out."""
        self.process = self.run("tracker_node", {"image_timeout": 60, **parameters}, remappings, arguments=arguments)
        return self

    def listen(self, kind, topic):
        self.node.create_subscription(kind, topic, self.heard[topic].append, 1000)
        return self.heard[topic]

    def publisher(self, kind, topic, qos=10):
        publisher = self.node.create_publisher(kind, topic, qos)
        wait_for(publisher.get_subscription_count, f"for a subscriber to {topic}")
        return publisher

    def use_camera(self, kind=Image, topic="image", qos=10):
        if self.camera:
            self.node.destroy_publisher(self.camera)
            time.sleep(0.5)  # for the spinning thread to let go of the topic
        self.camera = self.publisher(kind, topic, qos)

    def _connect(self, kind, name):
        """DDS can lose a call made before both ends have matched, so repeat a harmless one until it is answered."""
        client, probes = self.node.create_client(kind, name), []
        assert client.wait_for_service(PATIENCE), name
        harmless = kind.Request(id=2**32 - 1) if kind is StopTarget else kind.Request()
        if kind is ChangeState:
            harmless.transition.label = "no such transition"

        def probe():
            probes.append(client.call_async(harmless))

        wait_for(lambda: any(future.done() for future in probes), f"to reach {name}", probe)
        return client

    def call(self, kind, name, **fields):
        if name not in self._clients:
            self._clients[name] = self._connect(kind, name)
        future = self._clients[name].call_async(kind.Request(**fields))
        wait_for(future.done, f"for {name} to answer")
        return future.result()

    def init(self, box, **fields):
        return self.call(InitTarget, "init_target", **dict(zip(START._fields, map(float, box), strict=True)), **fields)

    def stop(self, target_id=0):
        return self.call(StopTarget, "stop_target", id=target_id)

    def set(self, name, value, node="tracker_node"):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]

    def transition(self, number):
        request = ChangeState.Request()
        request.transition.id = number
        return self.call(ChangeState, "tracker_node/change_state", transition=request.transition).success

    def send(self, picture, stamp=None):
        """Publish an array, or the fields of a message. Each has a frame_id of its own, to find its results by."""
        if self.camera is None:
            self.use_camera()
        self.time += 1 / 30
        message = to_message(picture if isinstance(picture, dict) else image_fields(picture))
        message.header = Header(stamp=to_stamp(self.time if stamp is None else stamp), frame_id=f"at {self.time:.3f}")
        self.camera.publish(message)
        return message.header

    def results(self, header):
        return {tracked.id: tracked for tracked in self.tracked[-200:] if tracked.header == header}

    def step(self, picture, stamp=None, targets=1):
        """Publish a frame and wait for its results: one, or a list in order of id."""
        header = self.send(picture, stamp)
        wait_for(lambda: len(self.results(header)) >= targets, "for a result")
        found = [tracked for _, tracked in sorted(self.results(header).items())]
        return found[0] if targets == 1 else found

    def start(self, picture=None, box=START, **fields):
        """Show a picture until a target has started on it, and has been reported once."""
        picture = scene(box) if picture is None else picture
        headers = []

        def started():
            headers.append(self.send(picture))
            self.time += 1  # so that the stamp can match no other frame
            time.sleep(0.05)
            return (reply := self.init(box, stamp=headers[-1].stamp, **fields)).success and reply

        target_id = wait_for(started, "for a start").id
        wait_for(
            lambda: target_id in self.results(headers[-1]),
            "for a first result",
            lambda: headers.append(self.send(picture)),
            nudge_seconds=2,  # a slow machine must have time to answer the newest frame
        )
        return target_id
