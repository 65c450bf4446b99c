"""divtrack download"""

from __future__ import annotations

from argparse import Namespace

from divtrack_ros.config import TRACKERS, TrackerSettings
from divtrack_ros.files import cache_folder, write_whole
from divtrack_ros.networks.backbones import BACKBONES
from divtrack_ros.networks.weights import download_backbone


def run(options: Namespace) -> None:
    for name in [TRACKERS[TrackerSettings(options.tracker).tracker]] if options.tracker else BACKBONES:
        source = BACKBONES[name]
        cached = cache_folder() / f"{name}.safetensors"
        path = options.to / cached.name if options.to else cached
        if cached.exists() and not path.exists():
            write_whole(path, cached.read_bytes())
        if not path.exists():
            download_backbone(source.repository, source.revision, path)
        print(path)
