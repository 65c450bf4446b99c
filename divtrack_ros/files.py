"""Where derived files are kept, and writing a file so that no reader sees half of it."""

from __future__ import annotations

import os
import uuid
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "divtrack"


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    with partial.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())  # robots lose power
    partial.replace(path)
