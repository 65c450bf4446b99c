"""Finding labelled videos in the layouts that benchmarks are published in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.labels import read_boxes
from divtrack_ros.evaluation.sequences import LABEL_FILES, LabelledVideo, labelled_video
from divtrack_ros.sources import frame_files, natural_order

# OTB's page gives these in a note: each folder has more images than labels. Name: first labelled image, labels.
_OTB_SPANS = {"David": (299, 471), "Diving": (0, 215), "Football1": (0, 74), "Freeman3": (0, 460), "Freeman4": (0, 283)}
_UAV_ENTRY = re.compile(r"'name'\s*,\s*'(\w+)'.*?'startFrame'\s*,\s*(\d+)")
_NFS_STEP = 8


def folders_under(root: Path) -> list[Path]:
    if not root.is_dir():
        raise InvalidData(f"{root} is not a folder")
    found = (Path(name) for name, _, _ in os.walk(root.resolve(), followlinks=True))
    return sorted(found, key=lambda folder: (folder.parent, natural_order(folder)))


def _for_server(video: LabelledVideo, server: str) -> LabelledVideo:
    if len(video.boxes) > 1:
        return replace(video, held_out=True)
    boxes = np.full((len(frame_files(video.footage)), 4), np.nan)
    boxes[0] = video.boxes[0]
    return replace(video, boxes=boxes, server=server, held_out=True)


def _lasot_test_names(folder: Path) -> list[str]:
    lists = (parent / "testing_set.txt" for parent in folder.parents[:3])
    return next((path.read_text("utf-8-sig").split() for path in lists if path.exists()), [])


def _one_folder(folder: Path) -> Iterator[LabelledVideo]:
    """A user's own clip, or one of OTB, LaSOT or GOT-10k."""
    video = labelled_video(folder)
    if video is None:
        for path in sorted(folder.glob("groundtruth_rect.[0-9].txt")):  # OTB: two targets in one video
            if path.read_bytes().strip():
                yield LabelledVideo(folder.name + path.suffixes[0], folder, read_boxes(path))
    elif video.name.startswith(("GOT-10k_Val_", "GOT-10k_Test_")):
        yield _for_server(video, "got10k")
    else:
        start, length = _OTB_SPANS.get(video.name, (0, 0))
        partial = length == len(video.boxes) and video.footage.is_dir() and len(frame_files(folder)) > length
        yield replace(video, start=start if partial else None, held_out=video.name in _lasot_test_names(folder))


def _trackingnet(folder: Path) -> Iterator[LabelledVideo]:
    for path in sorted(folder.glob("anno/*.txt")):
        footage = folder / "frames" / path.stem
        if not footage.is_dir():
            raise InvalidData(f"{path} has no frames in {footage}; TrackingNet's zips must be extracted there")
        video = LabelledVideo(path.stem, footage, read_boxes(path))
        yield _for_server(video, "trackingnet") if folder.name == "TEST" else video


def _uav123(folder: Path) -> Iterator[LabelledVideo]:
    """Long videos are cut into parts, and only configSeqs.m says where."""
    for labels in sorted(folder.glob("anno/UAV123*/")):
        config = folder / "configSeqs.m"
        starts = dict(_UAV_ENTRY.findall(config.read_text("latin-1"))[::-1]) if config.exists() else {}
        for path in sorted(labels.glob("*.txt")):
            footage = folder / "data_seq" / labels.name / re.sub(r"_\d$", "", path.stem)
            if path.stem not in starts and footage.name != path.stem:
                raise InvalidData(f"{config} is needed to tell on which frame of {footage.name} {path.stem} starts")
            yield LabelledVideo(path.stem, footage, read_boxes(path), int(starts.get(path.stem, 1)) - 1, held_out=True)


def _nfs(folder: Path) -> Iterator[LabelledVideo]:
    """The 30 Hz version. Its labels are often those of 240 Hz, and can be one longer or shorter than its images."""
    path, footage = folder / "30" / f"{folder.name}.txt", folder / "30" / folder.name
    if path.exists():
        try:
            boxes, length = np.loadtxt(path, usecols=(1, 2, 3, 4), ndmin=2), len(frame_files(footage))
        except ValueError as error:
            raise InvalidData(f"{path} is not a label file of NfS: {error}") from error
        boxes[:, 2:] -= boxes[:, :2]
        boxes = boxes[::_NFS_STEP] if len(boxes) > 4 * length else boxes
        if abs(len(boxes) - length) > 1:
            raise InvalidData(f"{footage} has {length} frames but {len(boxes)} labels")
        yield LabelledVideo(folder.name, footage, boxes[:length], start=0, held_out=True)


def videos_in(folder: Path) -> list[LabelledVideo]:
    """Those whose layout starts at this very folder."""
    return [video for read in (_one_folder, _trackingnet, _uav123, _nfs) for video in read(folder)]


def find_videos(root: Path) -> list[LabelledVideo]:
    """For evaluation. LaSOT comes as one folder for both splits, of which this takes the test videos."""
    videos = [
        video
        for folder in folders_under(root)
        if folder == root.resolve() or folder.name in (_lasot_test_names(folder) or [folder.name])
        for video in videos_in(folder)
    ]
    if not videos:
        raise InvalidData(
            f"no folder at or under {root} has a {LABEL_FILES[0]} or {LABEL_FILES[1]}, or a benchmark's layout"
        )
    for video in videos:
        if np.isnan(video.boxes[0]).any():
            raise InvalidData(f"{video.name} has no box on its first frame")
    return videos
