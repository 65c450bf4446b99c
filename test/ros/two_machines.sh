#!/usr/bin/env bash
# Run inside `unshare --net --mount`: a camera and a tracker on two hosts that share one cable and nothing else.
set -eu
nodes=$("$1" -c "from ament_index_python import get_package_prefix as p; print(p('divtrack_ros'))")/lib/divtrack_ros
export ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET ROS_LOCALHOST_ONLY=0
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT

mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
ip netns add camera
ip link add robot type veth peer name camera netns camera
ip address add 192.0.2.1/24 dev robot
ip -n camera address add 192.0.2.2/24 dev camera
for device in lo robot; do ip link set "$device" up; done
for device in lo camera; do ip -n camera link set "$device" up; done
ip route add default dev robot
ip -n camera route add default dev camera
# DDS lists the interfaces once, and a new link takes up to a second to count as running.
until ip link show robot | grep -q 'state UP' && ip -n camera link show camera | grep -q 'state UP'; do sleep 0.1; done

ip netns exec camera sh -c 'mount -t tmpfs tmpfs /dev/shm; exec "$0"' "$nodes/camera_node" &
"$nodes/tracker_node" --ros-args -r image:=/camera/image_raw &
"$nodes/demo_node"
