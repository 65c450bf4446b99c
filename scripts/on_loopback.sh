#!/usr/bin/env bash
# Runs a command in the built workspace, with its ROS traffic kept on this machine and away from any robot's domain.
set -eo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/.venv/bin/activate"
. "$root/install/setup.bash"

private=$(python -c 'from divtrack_ros.ros.processes import private_environment
for name, value in private_environment().items(): print(f"{name}={value}")')
export ${private:?}

# DDS still listens on every address, so root gets a network of its own. A browser outside could not reach that.
if [ -z "${VIEWER:-}" ] && command -v ip >/dev/null && unshare -n -m true 2>/dev/null; then
  exec unshare -n -m sh -c 'ip link set lo up; mount -t tmpfs tmpfs /dev/shm; exec "$@"' sh "$@"
fi
exec "$@"
