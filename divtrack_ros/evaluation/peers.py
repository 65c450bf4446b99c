"""OpenCV's trackers behind this package's interface, to be measured in the same run."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import cv2

from divtrack_ros.config import TRACKERS, unknown_name
from divtrack_ros.errors import InvalidSetting, MissingWeights
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image, as_bgr
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.tracker import Tracker

_PEERS: dict[str, tuple[str, dict[str, str]]] = {
    "csrt": ("TrackerCSRT", {}),
    "nanotrack": ("TrackerNano", {"backbone": "nanotrack_backbone_sim.onnx", "neckhead": "nanotrack_head_sim.onnx"}),
    "vittrack": ("TrackerVit", {"net": "object_tracking_vittrack_2023sep.onnx"}),
}
_PLAIN = "-plain"
_LOG_ONLY_ERRORS = 2


class AnyTracker(Protocol):
    def init(self, image: Image, box: Iterable[float]) -> Result: ...

    def update(self, image: Image) -> Result: ...


class Peer:
    def __init__(self, name: str, folder: Path | None, threads: int) -> None:
        kind, files = _PEERS[name]
        if not hasattr(cv2, kind):
            raise InvalidSetting(f"{name} needs the package opencv-contrib-python-headless")
        self._create, self._options = getattr(cv2, kind).create, getattr(cv2, f"{kind}_Params")()
        for option, file_name in files.items():
            if folder is None or not (folder / file_name).exists():
                raise MissingWeights(f"{name} needs {file_name} in the folder given with --peers")
            setattr(self._options, option, str(folder / file_name))
        cv2.setNumThreads(threads)
        # Its networks warn at every start. Older builds, which NumPy 1 needs, have this function at the top.
        getattr(cv2.utils, "logging", cv2).setLogLevel(_LOG_ONLY_ERRORS)
        self._tracker: Any = None
        self._box = Box(0, 0, 0, 0)

    def init(self, image: Image, box: Iterable[float]) -> Result:
        self._tracker, self._box = self._create(self._options), Box(*box)
        self._tracker.init(as_bgr(image), [round(value) for value in self._box])
        return Result(self._box, 1.0, State.TRACKING)

    def update(self, image: Image) -> Result:
        try:
            found, box = self._tracker.update(as_bgr(image))
        except cv2.error:  # they throw once their box has left the image
            found = False
        if found:
            self._box = Box(*map(float, box))
        return Result(self._box, float(found), State.TRACKING if found else State.LOST)


def make_tracker(name: str, settings: dict[str, Any], peers_folder: Path | None = None) -> AnyTracker:
    """One of ours, one of ours on the plain float32 path (`det-plain`), or a peer."""
    name = name.lower()
    if name in _PEERS:
        return Peer(name, peers_folder, settings.get("threads", 1))
    if name.removesuffix(_PLAIN) not in TRACKERS:
        raise unknown_name("tracker", name, [*TRACKERS, *_PEERS])
    plain = {"fast": False} if name.endswith(_PLAIN) else {}
    return Tracker(**{**settings, "tracker": name.removesuffix(_PLAIN), **plain})
