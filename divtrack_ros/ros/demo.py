"""`make demo`: the demo's nodes, started without `launch`, which the PyPI build of ROS lacks."""

from __future__ import annotations

import argparse
import sys
import time
from contextlib import ExitStack

from divtrack_ros.ros.processes import node_process

IMAGE_TOPIC = "/camera/image_raw"


def demo_nodes(source: str, box: str, viewer: bool) -> dict[str, dict[str, object]]:
    """The parameters of the nodes that surround the tracker. With the viewer, the user draws the box."""
    source = f"/dev/video{source}" if source.isdecimal() else source
    camera: dict[str, object] = {"source": source, "loop": viewer}
    return {"camera_node": camera, **({"viewer_node": {}} if viewer else {"demo_node": {"source": source, "box": box}})}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="")
    parser.add_argument("--box", default="")
    parser.add_argument("--tracker", default="det")
    parser.add_argument("--viewer", action="store_true")
    options = parser.parse_args()
    nodes = {"tracker_node": {"tracker": options.tracker}, **demo_nodes(options.source, options.box, options.viewer)}
    try:
        with ExitStack() as stack:
            processes = [
                stack.enter_context(node_process(name, values, {"image": IMAGE_TOPIC}))
                for name, values in nodes.items()
            ]
            while processes[-1].poll() is None and not any(process.poll() for process in processes):
                time.sleep(0.2)
            return max(abs(process.poll() or 0) for process in processes)
    except KeyboardInterrupt:
        return 0


if __name__ == "__main__":
    sys.exit(main())
