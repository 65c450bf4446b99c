"""Reading boxes as people type and save them."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.errors import InvalidData
from divtrack_ros.geometry import Box

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_COLUMNS = {
    "left": ("left", "x", "x1", "xmin", "l"),
    "top": ("top", "y", "y1", "ymin", "t"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "right": ("right", "x2", "xmax"),
    "bottom": ("bottom", "y2", "ymax"),
    "centre_x": ("cx", "xc", "centrex", "centerx", "xcenter", "xcentre"),
    "centre_y": ("cy", "yc", "centrey", "centery", "ycenter", "ycentre"),
}


def _fields(line: str) -> list[str]:
    """Where something else separates the fields, a comma inside one is a decimal comma."""
    line = line.replace("\N{MINUS SIGN}", "-").strip(" []()")
    if '"' in line:
        line = re.sub(r'"([^"]*)"', lambda quoted: quoted[1].replace(",", "."), line)
    separator = next((mark for mark in (";", "\t", "|") if mark in line and f",{mark}" not in line), None)
    spaced = len(line.split()) >= 4 and not re.search(r",\s|\s,", line)
    fields = line.split(separator) if separator or spaced or "," not in line else line.split(",")
    return [field.strip().strip("'").replace(",", ".") for field in fields]


def _number(field: str) -> float | None:
    try:
        return math.nan if field.lower() in _MISSING else float(field)
    except ValueError:
        return None


def _named_columns(fields: list[str]) -> dict[str, int]:
    names = [re.sub(r"\(.*|[^a-z0-9]", "", field.lower()) for field in fields]
    return {role: names.index(name) for role, known in _COLUMNS.items() for name in known if name in names}


def _box(fields: list[str], columns: dict[str, int]) -> Box:
    """Raises ValueError with the reason."""
    if all(field.lower() in _MISSING for field in fields) and any(fields):
        return Box(*[math.nan] * 4)
    if columns and max(columns.values()) >= len(fields):
        raise ValueError("it has fewer fields than the header")
    chosen = [fields[index] for index in columns.values()] if columns else list(fields)
    while not columns and chosen and not chosen[-1]:
        chosen.pop()
    values = [value for value in map(_number, chosen) if value is not None]
    if len(values) != len(chosen):
        raise ValueError("a field is not a number")
    if columns:
        named = dict(zip(columns, values, strict=True))
        if named.keys() >= {"left", "top", "width", "height"}:
            return Box(named["left"], named["top"], named["width"], named["height"])
        if named.keys() >= {"left", "top", "right", "bottom"}:
            return Box.from_corners(named["left"], named["top"], named["right"], named["bottom"])
        if named.keys() >= {"centre_x", "centre_y", "width", "height"}:
            return Box.around(named["centre_x"], named["centre_y"], named["width"], named["height"])
        raise ValueError("the header does not name left, top, width and height")
    if len(values) != 4:
        raise ValueError(f"it has {len(values)} fields, and a box is four: left, top, width, height")
    return Box(*values)


def parse_box(text: str) -> Box:
    try:
        return _box(_fields(text), {})
    except ValueError as error:
        raise InvalidData(f"{text!r} is not a box: {error}") from None


def read_boxes(path: Path) -> NDArray[np.float64]:
    """One left, top, width, height a frame. A frame without the target is a row of NaN."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidData(f"cannot read {path} as UTF-8 text: {error}") from error
    boxes: list[Box] = []
    columns: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        fields = _fields(line)
        if not any(fields):
            continue
        words = sum(_number(field) is None for field in fields)
        numbers = sum(map(bool, fields)) - words
        is_comment = line.lstrip().startswith("#") and numbers < 3
        # Before the first box there may be a title, a header and a row of units.
        wordy = not numbers if columns else words > numbers or words > 1 and fields[0][:1].isalpha()
        if not boxes and wordy:
            columns = named if len(named := _named_columns(fields)) >= 4 else columns
        elif not is_comment:
            try:
                boxes.append(_box(fields, columns))
            except ValueError as error:
                raise InvalidData(f"{path}, line {number}: {line.strip()[:80]!r} is not a box: {error}") from None
    if not boxes:
        raise InvalidData(f"{path} holds no boxes")
    table = np.array(boxes)
    table[~np.isfinite(table).all(1) | (table[:, 2:] <= 0).any(1)] = np.nan
    return table
