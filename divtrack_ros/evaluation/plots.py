"""Success, precision and calibration plots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from divtrack_ros.evaluation.metrics import OVERLAP_THRESHOLDS, PIXEL_THRESHOLDS, Track, accuracy, honesty, reliability


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.5, 4.2), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.01))
    axes.grid(alpha=0.3)
    return axes


def write_plots(results: Mapping[str, Sequence[Track]], trials: Mapping[str, Sequence[Track]], folder: Path) -> None:
    success = _axes("Overlap threshold", "Share of frames above it")
    precision = _axes("Centre error threshold (pixels)", "Share of frames within it")
    calibration = _axes("Confidence", "Share of boxes on the target")
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    for name, tracks in results.items():
        scores, judged = accuracy(tracks), [*tracks, *trials.get(name, ())]
        curve = np.mean([track.success_curve() for track in tracks], 0)
        success.plot(OVERLAP_THRESHOLDS, curve, label=f"{name} (AUC {scores['auc']:.1f})")
        curve = np.mean([track.precision_curve() for track in tracks], 0)
        precision.plot(PIXEL_THRESHOLDS, curve, label=f"{name} ({scores['precision']:.1f} at 20)")
        label = f"{name} (error {honesty(judged)['calibration_error']:.1f}%)"
        calibration.plot(*reliability(judged)[:2], "o-", label=label)
    for name, axes in (("success", success), ("precision", precision), ("calibration", calibration)):
        axes.legend()
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(folder / f"{name}.png", dpi=130)
