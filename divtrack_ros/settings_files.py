"""Settings from YAML: a ROS parameter file, or a plain list of `name: value`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from divtrack_ros.errors import InvalidSetting


def _blocks(content: object) -> list[object]:
    if not isinstance(content, dict):
        return []
    if "ros__parameters" in content:
        return [content["ros__parameters"] or {}]
    return [block for child in content.values() for block in _blocks(child)]


def _load(path: Path) -> tuple[str, object]:
    try:
        text = path.read_text("utf-8-sig").expandtabs(2)
        return text, yaml.safe_load(text)
    except (OSError, UnicodeDecodeError, yaml.YAMLError) as error:
        raise InvalidSetting(f"cannot read the settings in {path}: {error}") from error


def as_parameter_file(path: Path) -> str:
    """The file as ROS wants it. A plain list is addressed to every node."""
    text, content = _load(path)
    if any(_blocks(content)):
        return text
    return yaml.safe_dump({"/**": {"ros__parameters": read_settings_file(path)}})


def read_settings_file(path: Path) -> dict[str, Any]:
    """Every setting in the file, unchecked, whichever node it is addressed to."""
    _, content = _load(path)
    values: dict[str, Any] = {}
    for block in _blocks(content) or [content or {}]:
        if not isinstance(block, dict):
            raise InvalidSetting(f"{path} must hold lines of `name: value`, with a space after the colon")
        for name, value in block.items():
            if values.setdefault(str(name), value) != value:
                raise InvalidSetting(f"{path} gives {name} two values, for different nodes")
    return values
