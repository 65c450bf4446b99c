#!/usr/bin/env bash
# Builds the ROS package into install/.
set -eo pipefail
cd "$(dirname "$0")/.."
. .venv/bin/activate

packages=(.)
if [ -e .venv/ros-wheels ]; then
  export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
  packages+=(wheel_ros/vision_msgs)
fi
rm -rf install/divtrack_ros  # CMake would leave the files that the source has dropped
colcon build --base-paths "${packages[@]}" --cmake-args -Wno-dev -DBUILD_TESTING=OFF
