"""How this package's nodes are started, with or without `ros2 launch`."""

from __future__ import annotations

import ctypes
import json
import os
import platform
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PACKAGE = "divtrack_ros"
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_SHARED_MEMORY_NEEDED = 256 * 2**20


def _prefix() -> Path:
    from ament_index_python.packages import get_package_prefix

    return Path(get_package_prefix(PACKAGE))


def transport_environment(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Variables that make large images fast, leaving out whatever the user has set."""
    # Without these, malloc maps and unmaps fresh pages for every image.
    wanted = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20)}
    wanted["MALLOC_ARENA_MAX"] = "1"  # or each thread would hold on to freed memory of its own
    users_own = any(name in environment for name in (*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    users_own = (
        users_own or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists() or Path("DEFAULT_FASTDDS_PROFILES.xml").exists()
    )
    # The profile has a UDP transport on every interface, which would undo a choice to stay on this machine.
    confined = environment.get("ROS_LOCALHOST_ONLY") == "1"
    roomy = Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > _SHARED_MEMORY_NEEDED
    if roomy and not users_own and not confined:
        # Kilted renamed the variable, and warns about the old name. The PyPI builds do not say which they are.
        distro = environment.get("ROS_DISTRO")
        old, new = _PROFILE_VARIABLES
        names = (old, new) if not distro else (old,) if distro in ("humble", "iron", "jazzy") else (new,)
        wanted |= dict.fromkeys(names, str(_prefix() / "share" / PACKAGE / "config" / "fastdds.xml"))
    return {name: value for name, value in wanted.items() if name not in environment}


def return_freed_memory() -> None:
    """Loading leaves gaps in the heap that no image fits into, and malloc does not give those back by itself."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def private_environment() -> dict[str, str]:
    """Variables that keep a test or a benchmark on this machine, and off any robot's domain."""
    humble = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(60 + os.getpid() % 40), **humble}


def camera_info_beside(image_topic: str) -> str:
    """Camera drivers publish camera_info next to the image."""
    folder, separator, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{separator}camera_info"


@contextmanager
def node_process(
    executable: str,
    parameters: Mapping[str, object] | None = None,
    remappings: Mapping[str, str] | None = None,
    arguments: tuple[str, ...] = (),
    **options: Any,
) -> Iterator[subprocess.Popen[str]]:
    """Run an installed node, and interrupt it afterwards. `options` go to Popen."""
    command = [str(_prefix() / "lib" / PACKAGE / executable), "--ros-args", *arguments]
    for name, value in (parameters or {}).items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    for name, topic in (remappings or {}).items():
        command += ["-r", f"{name}:={topic}"]
    environment = {**os.environ, **transport_environment(), **options.pop("env", {})}
    process = subprocess.Popen(command, env=environment, text=True, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
