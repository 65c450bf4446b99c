"""The files that the servers of GOT-10k and TrackingNet take."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from divtrack_ros.evaluation.metrics import Array, Track
from divtrack_ros.files import write_whole


def _tables(server: str, track: Track) -> Iterator[tuple[str, Array]]:
    if server == "trackingnet":
        yield f"{track.name}.txt", track.boxes
    else:
        yield f"{track.name}/{track.name}_001.txt", track.boxes
        yield f"{track.name}/{track.name}_time.txt", np.append(track.start_seconds, track.seconds)


def write_submission(path: Path, server: str, tracks: Sequence[Track]) -> None:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in (entry for track in tracks for entry in _tables(server, track)):
            with archive.open(name, "w") as file:
                np.savetxt(file, table, "%.5f", ",")
    write_whole(path, content.getvalue())
