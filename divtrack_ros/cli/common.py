"""What several commands share: gathering settings and printing tables."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import yaml

from divtrack_ros.config import NodeSettings, TrackerSettings
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.settings_files import read_settings_file


def assignments(texts: list[str]) -> dict[str, Any]:
    values = {}
    for text in texts:
        name, _, value = text.partition("=")
        try:
            values[name.strip()] = yaml.safe_load(value)
        except yaml.YAMLError:
            values[name.strip()] = value
        if not value:
            raise InvalidSetting(f"--set takes NAME=VALUE, not {text!r}")
    return values


def tracker_settings(options: Namespace) -> dict[str, Any]:
    """The file's settings, then --set, then the named options."""
    values = read_settings_file(options.params) if options.params else {}
    values = {name: value for name, value in values.items() if not name.startswith(("use_sim_time", "qos_overrides"))}
    values |= assignments(options.set)
    values |= {
        name: value for name, value in vars(options).items() if name in TrackerSettings.specs() and value is not None
    }
    checked = asdict(NodeSettings().changed(values))
    return {name: checked[name] for name in TrackerSettings.specs()}


def print_table(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    first = max(map(len, (title, *rows)))
    print("\n" + title.ljust(first), *(column.rjust(7) for column in columns), sep="  ")
    for name, row in rows.items():
        print(
            name.ljust(first),
            *(f"{row[column]:.1f}".rjust(max(len(column), 7)) for column in columns),
            sep="  ",
            flush=True,
        )
