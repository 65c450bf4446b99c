"""Lifecycle, parameters, QoS overrides, signals and failures."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from ament_index_python import get_package_prefix, get_package_share_directory
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import ReliabilityPolicy
from rig import LOST, UNCERTAIN, on, wait_for
from sensor_msgs.msg import Image
from staging import START, scene

from divtrack_ros.config import NodeSettings
from divtrack_ros.ros import outputs
from divtrack_ros.ros.reference import generated_files
from divtrack_ros.srv import InitTarget
from divtrack_ros.tracking.tracker import Tracker

ROOT = Path(__file__).parents[2]
VISION_HASHES = {
    "Point2D": "eab0e83f44ab4de92ceaf76dd7d0e7638f2bdd1d16ffbe16c7a136c48e407247",
    "Pose2D": "b0b5d1d7b4c20dd4fcde3ed1d4b289a919290572007d67a97043814db25d3648",
    "BoundingBox2D": "008eacbb0cf8f26e83795547bed013eec3675485ef386ec056d80eaaf1c1ce2f",
    "ObjectHypothesis": "51da43cec11c01957a64d1e05a24acd18aae7745ec30b74348ad5f6d634f7f90",
    "ObjectHypothesisWithPose": "41c12344c0396c48b81df12467c192d99b2a0eb1463c5c37194e4223251c80bc",
    "Detection2D": "0d12b69df5c593b3455b7346fac8205437a7d4bcb09b9e0e0b2dde787ded38ea",
    "Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
}


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
@pytest.mark.parametrize("name", VISION_HASHES)
def test_vision_msgs_are_the_real_types(name):
    description = json.loads(Path(get_package_share_directory("vision_msgs"), "msg", f"{name}.json").read_text())
    assert description["type_hashes"][0]["hash_string"] == f"RIHS01_{VISION_HASHES[name]}"


def test_the_generated_files_are_up_to_date():
    assert {name: (ROOT / name).read_text() for name in generated_files()} == generated_files(), "run `make docs`"


def test_parameters_are_described_validated_and_live(running):
    described = running.call(DescribeParameters, "tracker_node/describe_parameters", names=list(NodeSettings.specs()))
    assert [d.description for d in described.descriptors] == [spec.meaning for spec in NodeSettings.specs().values()]
    assert "from 0 to 1, not 7" in running.set("tracking_confidence", 7).reason
    assert "from 0 to 1" in running.set("tracking_confidence", "high").reason
    assert not running.set("device", "cpu").successful
    running.start()
    assert running.set("tracking_confidence", 1).successful
    assert running.step(scene(START)).state == UNCERTAIN
    running.set("tracking_confidence", NodeSettings().tracking_confidence)


def test_the_lifecycle(rig):
    rig.run_tracker(autostart=False)
    assert rig.init(START).code == InitTarget.Response.NOT_ACTIVE
    ids = []
    for _ in range(2):
        assert rig.transition(Transition.TRANSITION_CONFIGURE)
        assert rig.transition(Transition.TRANSITION_ACTIVATE)
        ids.append(rig.start())
        assert on(rig.step(scene(START)), START)
        assert rig.transition(Transition.TRANSITION_DEACTIVATE)
        wait_for(lambda: rig.tracked[-1].state == LOST)
        assert rig.init(START).code == InitTarget.Response.NOT_ACTIVE
        assert rig.transition(Transition.TRANSITION_CLEANUP)
    assert ids == [1, 2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_with_lost_and_a_clean_exit(rig, number):
    rig.run_tracker(arguments=("--params-file", str(ROOT / "config/tracker.yaml"))).start()
    rig.process.send_signal(number)
    assert rig.process.wait(30) == 0
    wait_for(lambda: rig.tracked[-1].state == LOST)
    assert "Traceback" not in rig.log


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("/**: {ros__parameters: {device: 'cuda:9'}}", "device cuda:9 was asked for"),
        ("/**: {ros__parameters: {max_target: 3}}", "did you mean 'max_targets'"),
        ("\ufeff/**:\r\n  ros__parameters:\r\n    size_rate: 3\r\n", "size_rate must be a number from 0.01 to 1"),
        ("tracker: {ros__parameters: {threads: 2}}", "sets threads, but not for the node"),
        ("/**:\n\tros__parameters:\n\t\tthreads: 0\n", "threads must be"),
        ("threads: 0", "threads must be"),
    ],
)
def test_a_bad_configuration_ends_the_node_with_the_reason(rig, tmp_path, text, reason):
    (tmp_path / "settings.yaml").write_bytes(text.encode())
    assert rig.run_tracker(arguments=("--params-file", str(tmp_path / "settings.yaml"))).process.wait(60) == 1
    assert reason in rig.log
    assert "Traceback" not in rig.log


def test_qos_overrides(rig):
    overrides = ("image.subscription", "tracked_object.publisher")
    rig.run_tracker(**{f"qos_overrides.{rig.namespace}/{name}.reliability": "best_effort" for name in overrides})
    rig.use_camera()
    (subscription,) = wait_for(lambda: rig.node.get_subscriptions_info_by_topic(f"{rig.namespace}/image"))
    (publisher,) = wait_for(lambda: rig.node.get_publishers_info_by_topic(f"{rig.namespace}/tracked_object"))
    assert subscription.qos_profile.reliability == publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT


def test_a_tracker_that_throws_gives_lost_and_the_node_lives_on(in_process, monkeypatch):
    in_process.start()
    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "update", lambda *_: 1 / 0)
        assert in_process.step(scene(START)).state == LOST
    assert on(in_process.step(scene(START)), START)
    monkeypatch.setattr(Tracker, "init", lambda *_: 1 / 0)
    failed = in_process.init(START, keep_others=True).id
    assert wait_for(lambda: [t.state for t in in_process.tracked if t.id == failed]) == [LOST]


def test_nothing_is_drawn_without_a_subscriber(in_process, monkeypatch):
    drawn, draw = [], outputs.to_image_message
    monkeypatch.setattr(outputs, "to_image_message", lambda *arguments: drawn.append(1) or draw(*arguments))
    in_process.start()
    in_process.step(scene(START))
    assert not drawn
    pictures = in_process.listen(Image, "debug/image")
    wait_for(lambda: pictures, nudge=lambda: in_process.step(scene(START)))
    assert drawn


def test_a_missing_dependency_names_the_interpreter_and_the_fix(tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('no torch', name='torch')")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    executable = Path(get_package_prefix("divtrack_ros"), "lib/divtrack_ros/tracker_node")
    failed = subprocess.run([executable], env=environment, capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert "python3 has no module 'torch'. Activate the virtual environment" in failed.stderr
