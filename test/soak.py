"""`make soak`: a long, hostile run of the real node, then a camera four times faster than the tracker."""

import argparse
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("ros")))

import numpy as np
import rclpy
from rig import Rig, to_message, wait_for
from staging import ENCODINGS, image_fields, scene

from divtrack_ros.evaluation.speed import megabytes
from divtrack_ros.geometry import Box
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.processes import private_environment, transport_environment

SIZE = (320, 240)
PATH = [Box(130 + 40 * np.sin(step * np.pi / 25), 90, 50, 50) for step in range(50)]
ODD_NUMBERS = [0, -5, 1e-9, 1e30, np.nan, np.inf, 3000]


def misbehave(rig, random, good):
    """One malformed image or request. Every request must be answered, and refused."""
    if random.random() < 0.5:
        changes = {
            "encoding": random.choice(["?", "", *(name for name in ENCODINGS if name.endswith("a16"))]).item(),
            "step": int(random.integers(300)),
            "width": int(random.choice([0, 5000, 2**31])),
            "data": random.bytes(random.integers(2000)),
        }
        field = random.choice(list(changes)).item()
        rig.send(good | {field: changes[field]})
        return
    requests = [
        lambda: rig.init((*random.choice(ODD_NUMBERS, 3), random.choice([0, np.nan, -1]))),
        lambda: rig.init(PATH[0], id=2**31),
        lambda: rig.init(PATH[0], label="x" * random.integers(300, 10**5)),
        lambda: rig.stop(2**31),
    ]
    assert not requests[random.integers(len(requests))]().success


def endure(frames, restarts):
    random, pictures = np.random.default_rng(0), [image_fields(scene(box, size=SIZE)) for box in PATH]
    memory, faults, started = [], 0, 0
    with Rig() as rig:
        rig.run_tracker().start(pictures[0], PATH[0])
        for index in range(frames):
            if random.random() < 0.02:
                misbehave(rig, random, pictures[0])
                faults += 1
            header = rig.step(pictures[index % 50]).header
            if index % (frames // restarts) == 0:
                assert rig.init(PATH[index % 50], stamp=header.stamp).success
                started += 1
            del rig.tracked[:-10]
            if index % (frames // 100) == 0:
                memory.append(megabytes(rig.process.pid))
        assert rig.process.poll() is None
        assert "Traceback" not in rig.log
        rig.quiet = True
    warm = memory[10:]
    growth = 100 * (max(warm) / warm[0] - 1)
    print(f"{frames} frames, {started} restarts, {faults} malformed images and requests, every call answered")
    print(f"memory: {warm[0]:.0f} MB after a tenth of the run, then at most {max(warm):.0f} MB ({growth:+.1f}%)")
    return growth < 5


def flood(targets, seconds):
    with Rig() as rig:
        picture = image_fields(scene(PATH[0]))
        rig.run_tracker().start(picture, PATH[0])
        last = [rig.start(picture, PATH[0], keep_others=True) for _ in range(targets - 1)] or [1]
        message, arrivals = to_message(picture), []

        def on_result(tracked):
            if tracked.id == last[-1] and tracked.header.frame_id == "timed":
                arrivals.append((time.time(), tracked.header.stamp.sec + 1e-9 * tracked.header.stamp.nanosec))

        def play(period, duration):
            arrivals.clear()
            begun, message.header.frame_id = time.monotonic(), "timed"
            for index in range(round(duration / period)):
                time.sleep(max(begun + index * period - time.monotonic(), 0))
                message.header.stamp = rig.node.get_clock().now().to_msg()
                rig.camera.publish(message)
            rate = round(duration / period) / (time.monotonic() - begun)
            received, stamps = np.array(wait_for(lambda: arrivals[5:])).T
            return np.diff(received).mean(), received - stamps, rate

        rig.node.create_subscription(TrackedObject, "tracked_object", on_result, 100)
        frame_time, _, _ = play(0.003 * targets, 3)
        frame_time, ages, rate = play(frame_time / 4.5, seconds)
        rig.quiet = True
    median, worst = np.percentile(ages / frame_time, [50, 99])
    print(
        f"{targets} target(s), {1000 * frame_time:.1f} ms a frame, input {rate * frame_time:.1f} times as fast: "
        f"results are {median:.2f} frame times old at the median, {worst:.2f} at the 99th percentile"
    )
    return worst < 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000, help="0 leaves the long run out")
    parser.add_argument("--flood-seconds", type=int, default=20, help="0 leaves the fast camera out")
    options = parser.parse_args()
    os.environ.update(private_environment() | transport_environment())
    rclpy.init(args=[])
    passed = [endure(options.frames, options.frames // 100)] if options.frames else []
    passed += [flood(targets, options.flood_seconds) for targets in (1, 4) if options.flood_seconds]
    sys.exit(0 if all(passed) else 1)
