"""Finding data sets in their own published layouts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.layouts import folders_under
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.sources import image_files, read_image
from divtrack_ros.training.video_sets import Video, training_videos, voc_box

_MIN_SIDE = 24  # pixels; smaller objects are made by losing resolution, which keeps their labels exact


@dataclass(frozen=True)
class Still:
    """One object in one photograph: a mask file, polygons, or only a box."""

    image: Path
    category: str = ""
    box: Box | None = None
    """As fractions of the image's width and height."""
    mask: Path | None = None
    mask_colour: tuple[int, int, int] | None = None
    polygons: tuple[tuple[float, ...], ...] = ()

    @property
    def has_outline(self) -> bool:
        return self.mask is not None or bool(self.polygons)

    def read_outline(self, width: int, height: int) -> Image:
        if self.mask is None:
            mask = np.zeros((height, width), np.uint8)
            for polygon in self.polygons:
                cv2.fillPoly(mask, [np.rint(np.reshape(polygon, (-1, 2)) - 0.5).astype(np.int32)], (255,))
            return mask
        if self.mask_colour is None:
            return cv2.resize(read_image(self.mask, cv2.IMREAD_GRAYSCALE), (width, height))
        return cv2.inRange(read_image(self.mask), np.array(self.mask_colour), np.array(self.mask_colour))


@dataclass
class Catalogue:
    stills: list[Still] = field(default_factory=list)
    videos: list[Video] = field(default_factory=list)

    @cached_property
    def outlined(self) -> list[Still]:
        return [still for still in self.stills if still.has_outline]

    @cached_property
    def boxed(self) -> list[Still]:
        return [still for still in self.stills if not still.has_outline]

    @cached_property
    def by_category(self) -> dict[str, list[Still]]:
        groups: dict[str, list[Still]] = {}
        for still in self.stills:
            groups.setdefault(still.category, []).append(still)
        return groups


def _saliency(folder: Path) -> Iterator[Still]:
    """DUTS (X-Image beside X-Mask) and ECSSD (images beside ground_truth_mask)."""
    masks = folder.with_name("ground_truth_mask" if folder.name == "images" else folder.name.replace("-Image", "-Mask"))
    if masks != folder and masks.is_dir():
        for image in image_files(folder):
            yield Still(image, mask=masks / f"{image.stem}.png")


def _voc_colour(index: int) -> tuple[int, int, int]:
    """The palette of VOC's instance masks, in BGR."""
    blue, green, red = (sum((index >> (3 * bit + shift) & 1) << (7 - bit) for bit in range(3)) for shift in (2, 1, 0))
    return blue, green, red


def _voc(folder: Path) -> Iterator[Still]:
    for path in sorted(folder.glob("Annotations/*.xml")):
        root = ElementTree.parse(path).getroot()
        width, height = (float(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
        image, mask = folder / "JPEGImages" / f"{path.stem}.jpg", folder / "SegmentationObject" / f"{path.stem}.png"
        for index, entry in enumerate(root.findall("object"), 1):
            if entry.findtext("difficult") == "1":
                continue
            for thing in (entry, *entry.findall("part")):
                box, category = voc_box(thing), thing.findtext("name", "")
                if box.size < _MIN_SIDE:
                    continue
                if thing is entry and mask.exists():
                    yield Still(image, category, mask=mask, mask_colour=_voc_colour(index))
                else:
                    # People's heads are tracked often and labelled seldom.
                    yield from [Still(image, category, box.rescaled(1 / width, 1 / height))] * (
                        4 if category == "head" else 1
                    )


def _coco(folder: Path) -> Iterator[Still]:
    for path in sorted(folder.glob("annotations/instances_*.json")):
        split = path.stem.removeprefix("instances_")
        images = folder / split if (folder / split).is_dir() else folder / "images" / split
        content = json.loads(path.read_bytes())
        files = {entry["id"]: images / entry["file_name"] for entry in content["images"]}
        names = {entry["id"]: entry["name"] for entry in content["categories"]}
        for entry in content["annotations"]:
            image = files[entry["image_id"]]
            if not entry.get("iscrowd") and Box(*entry["bbox"]).size >= _MIN_SIDE and image.exists():
                yield Still(image, names[entry["category_id"]], polygons=tuple(map(tuple, entry["segmentation"])))


def _yolo(folder: Path) -> Iterator[Still]:
    for path in sorted(folder.glob("labels/**/*.txt")):
        image = (folder / "images" / path.relative_to(folder / "labels")).with_suffix(".jpg")
        for row in map(str.split, path.read_text("utf-8-sig").splitlines() if image.exists() else ()):
            if len(row) == 5 and (box := Box.around(*map(float, row[1:]))).size >= _MIN_SIDE / 500:
                yield Still(image, f"{folder.name}/{row[0]}", box)


def find_data(roots: list[Path]) -> Catalogue:
    """Every data set at or below the given folders."""
    catalogue = Catalogue()
    for root in roots:
        found = len(catalogue.stills) + len(catalogue.videos)
        for folder in folders_under(root):
            try:
                for read_stills in (_saliency, _voc, _coco, _yolo):
                    catalogue.stills += read_stills(folder)
            except (ValueError, KeyError, ElementTree.ParseError) as error:
                raise InvalidData(f"the labels in {folder} are malformed: {error!r}") from error
            catalogue.videos += training_videos(folder)
        if found == len(catalogue.stills) + len(catalogue.videos):
            raise InvalidData(f"no data set in a known layout under {root}; docs/training.md lists the layouts")
    return catalogue
