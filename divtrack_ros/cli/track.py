"""divtrack track"""

from __future__ import annotations

import csv
import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from divtrack_ros.cli.common import tracker_settings
from divtrack_ros.drawing import VideoOutput, draw_results
from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.labels import parse_box
from divtrack_ros.sources import IMAGE_SUFFIXES, open_source
from divtrack_ros.tracking.tracker import Tracker

_INPUT_SUFFIXES = IMAGE_SUFFIXES | {".mcap", ".db3", ".yaml", ".zstd"}


def _refuse_overwriting(options: Namespace) -> None:
    source = Path(options.source).expanduser()
    outputs = [path for path in (options.output, options.video) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InvalidData("--output and --video are the same file")
    inputs = [path for path in (source, options.params) if path and path.exists()]
    for output in (path for path in outputs if path.exists()):
        inside = source.resolve() in output.resolve().parents and output.suffix.lower() in _INPUT_SUFFIXES
        if inside or output.name.lower().startswith("groundtruth") or any(map(output.samefile, inputs)):
            raise InvalidData(f"{output} is an input; choose another name for the output")


def run(options: Namespace) -> None:
    boxes, settings = [parse_box(text) for text in options.box], tracker_settings(options)
    _refuse_overwriting(options)
    source = open_source(options.source, options.topic)
    frames = islice(source.frames, options.start, None)
    first = next(frames, None)
    if first is None:
        raise InvalidData(f"{options.source} ends before frame {options.start}")
    loaded = Tracker(**settings)
    trackers = [loaded.spawn() for _ in boxes]
    results = [tracker.init(first, box) for tracker, box in zip(trackers, boxes, strict=True)]

    with ExitStack() as stack:
        video = stack.enter_context(closing(VideoOutput(options.video, source.rate))) if options.video else None
        if video:
            video.open(first)  # before the CSV is replaced, in case this fails
        file = stack.enter_context(options.output.open("w", newline="")) if options.output else sys.stdout
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["frame", "id", "left", "top", "width", "height", "confidence", "state"])
        total = source.length - options.start if source.length else None
        progress = tqdm(chain([first], frames), total=total, unit="frame", disable=True if file.isatty() else None)
        index = options.start
        for index, frame in enumerate(progress, options.start):
            if index > options.start:
                results = Tracker.update_all(trackers, frame)
            for number, result in enumerate(results, 1):
                box = (f"{value:.2f}" for value in result.box)
                rows.writerow([index, number, *box, f"{result.confidence:.3f}", result.state.name])
            file.flush()  # an interrupted run keeps its rows
            if video:
                video.write(draw_results(frame, ((str(number), r) for number, r in enumerate(results, 1))))
    if source.length and index + 1 < 0.98 * source.length:
        print(
            f"{options.source} ended after {index + 1} of its {source.length} frames; is it damaged?", file=sys.stderr
        )
