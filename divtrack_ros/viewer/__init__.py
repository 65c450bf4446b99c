"""A browser page to pick targets and watch them. ros/viewer_node.py connects it to ROS."""
