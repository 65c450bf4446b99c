"""divtrack download"""

from __future__ import annotations

from argparse import Namespace

from divtrack_ros.config import TRACKERS, TrackerSettings
from divtrack_ros.files import cache_folder
from divtrack_ros.networks.backbones import BACKBONES
from divtrack_ros.networks.weights import download_backbone


def run(options: Namespace) -> None:
    for name in [TRACKERS[TrackerSettings(options.tracker).tracker]] if options.tracker else BACKBONES:
        source = BACKBONES[name]
        path = (options.to or cache_folder()) / f"{name}.safetensors"
        if not path.exists():
            download_backbone(source.repository, source.revision, path)
        print(path)
