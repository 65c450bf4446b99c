"""Settings. Each is defined once; keywords, ROS parameters, the YAML file and the reference page follow from it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import PurePath
from typing import Any, TypeVar

from divtrack_ros.errors import InvalidSetting

Value = TypeVar("Value", bool, int, float, str)
AnySettings = TypeVar("AnySettings", bound="Settings")
TRACKERS = {
    "det": "resnet18",
    "det-lite": "mobilenetv4",
    "det-50": "resnet50",
    "jonf": "resnet18",
    "jonf-online": "resnet18",
    "jonf-offline": "resnet18",
}
"""Each tracker's backbone."""


@dataclass(frozen=True)
class Spec:
    default: Any
    meaning: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live: bool = True
    """Whether it can change while a node runs."""

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        kind = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[type(self.default)]
        return f"{kind} from {self.limits[0]:g} to {self.limits[1]:g}" if self.limits else kind

    def checked(self, name: str, value: object) -> Any:
        """The value in the setting's own type. People write 1 for 1.0 and DET for det."""
        kind = type(self.default)
        clean: Any = value.strip().lower() if self.choices and isinstance(value, str) else value
        if kind in (int, float) and isinstance(value, Real | str) and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):  # YAML reads 1e-2 as text
                clean = float(value)
                clean = int(clean) if kind is int and clean.is_integer() else clean
        if kind is str and isinstance(value, PurePath):
            clean = str(value)
        valid = isinstance(clean, kind) and isinstance(clean, bool) == (kind is bool)
        valid = valid and (not self.choices or clean in self.choices)
        if not valid or (self.limits and not self.limits[0] <= clean <= self.limits[1]):
            raise InvalidSetting(f"{name} must be {self.allowed}, not {value!r}")
        return clean


def setting(
    default: Value,
    meaning: str,
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    live: bool = True,
) -> Value:
    return field(default=default, metadata={"spec": Spec(default, meaning, limits, choices, live)})


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InvalidSetting:
    close = difflib.get_close_matches(name.lower(), list(known), 1)
    return InvalidSetting(f"there is no {kind} {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


@dataclass(frozen=True)
class Settings:
    """An instance is always valid."""

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {entry.name: entry.metadata["spec"] for entry in fields(cls)}

    def changed(self: AnySettings, values: Mapping[str, object]) -> AnySettings:
        for name in values.keys() - self.specs().keys():
            raise unknown_name("setting", name, self.specs())
        return replace(self, **values)


@dataclass(frozen=True)
class TrackerSettings(Settings):
    tracker: str = setting(
        "det", "Which tracker runs. det-lite suits a small CPU, and det-50 a GPU.", choices=tuple(TRACKERS), live=False
    )
    device: str = setting("auto", "auto, cpu, cuda or cuda:N. auto takes a GPU if there is one.", live=False)
    threads: int = setting(
        1, "CPU threads. More are faster on an idle machine and slower on a busy one.", (1, 64), live=False
    )
    fast: bool = setting(
        True, "Use the fastest precision and runtime of the device; false is plain float32 PyTorch.", live=False
    )
    glances: bool = setting(
        True,
        "On a CPU with fast, look only near a calm target. False is a little more accurate, in twice the time.",
        live=False,
    )
    weights_folder: str = setting(
        "", "Searched first for weights and backbones; made by `divtrack download` or `divtrack train`.", live=False
    )
    tracking_confidence: float = setting(
        0.7, "The least confidence for TRACKING. Higher trades TRACKING frames for fewer wrong ones.", (0, 1)
    )
    lost_confidence: float = setting(0.1, "Below this confidence the target is LOST.", (0, 1))
    redetect: bool = setting(True, "While LOST, search the whole image, at about twice the cost of a frame.")
    size_rate: float = setting(
        0.15, "How far the search size moves to each estimate. Higher follows zoom sooner and drifts more.", (0.01, 1)
    )
    box_estimator: str = setting(
        "corners",
        "corners is the one-pass estimator, and the best; iou is DET's IoU predictor; scales is JONF's scale search.",
        choices=("corners", "iou", "scales"),
        live=False,
    )
    memory_size: int = setting(
        32, "DET: samples that a target keeps to learn from. More is steadier and slower.", (16, 256), live=False
    )
    learning_rate: float = setting(
        0.015, "DET: the weight of a new sample. Higher adapts and forgets sooner.", (0.001, 0.4)
    )
    update_interval: int = setting(5, "DET: frames that it learns from between steps; 0 turns learning off.", (0, 1000))
    det_fusion: str = setting(
        "learned",
        "DET: how the heads are weighed: by the trained network, equally, by peak, or by peak-to-sidelobe ratio.",
        choices=("learned", "mean", "max", "psr"),
        live=False,
    )
    det_head: int = setting(0, "DET: track with only this head, to compare it; 0 fuses all.", (0, 1024), live=False)
    jonf_update_interval: int = setting(
        10, "JONF: frames that it learns from between rounds; 0 turns learning off.", (0, 1000)
    )
    jonf_closed_form: bool = setting(
        True, "JONF: start the online filter by ridge regression; false trains a plain convolution.", live=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.box_estimator == "iou" and TRACKERS[self.tracker] != "resnet18":
            raise InvalidSetting(f"box_estimator iou is trained for det and jonf, not for {self.tracker}")
        if self.lost_confidence > self.tracking_confidence:
            raise InvalidSetting(
                f"lost_confidence ({self.lost_confidence:g}) must not exceed "
                f"tracking_confidence ({self.tracking_confidence:g})"
            )


@dataclass(frozen=True)
class NodeSettings(TrackerSettings):
    autostart: bool = setting(
        True, "Configure and activate at once; false leaves that to a lifecycle manager.", live=False
    )
    image_timeout: float = setting(
        0.5, "Seconds without a result before a target is published as LOST. Raise it for a slow camera.", (0.05, 60)
    )
    max_targets: int = setting(16, "Targets at once. Each adds a tracker's time to every frame.", (1, 64))
    cache_megabytes: int = setting(
        112, "Memory for recent images, which decides how old a stamped box may be.", (0, 8192)
    )
    depth_tolerance: float = setting(0.05, "Most seconds between the stamps of an image and its depth.", (0, 1))
    image_geometry: str = setting(
        "auto",
        "Whether the image still has camera_info's distortion. auto says rectified if the topic's name has 'rect'.",
        choices=("auto", "raw", "rectified"),
    )
