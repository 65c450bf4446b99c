# One target in one image. Act on it only while state is TRACKING.

uint8 LOST=0
uint8 UNCERTAIN=1
uint8 TRACKING=2

# The header of the image.
std_msgs/Header header

# Starts at 1, and is never reused while the node runs.
uint32 id
string label

uint8 state
# The probability, 0 to 1, that bbox is on the target.
float32 confidence

# Centre and size in pixels of the full image. The last known box while LOST.
vision_msgs/BoundingBox2D bbox

# Of the box's centre, in pixels a second; x is right and y is down. Zero while LOST or unknown.
float64 velocity_x
float64 velocity_y

# Direction of the box's centre from the optical axis, in radians: azimuth is positive to the left and elevation
# upward (REP 103). Needs camera_info.
bool bearing_valid
float64 azimuth
float64 elevation

# In metres, in the optical frame header.frame_id: x right, y down, z forward. Needs camera_info and depth.
bool position_valid
geometry_msgs/Point position
