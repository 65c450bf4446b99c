"""Run by an interpreter that has cv_bridge: reads each image message on standard input, and writes it back as RGB."""

import json
import sys

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import Image

bridge, answers = CvBridge(), []
for fields in json.load(sys.stdin):
    bits = 16 if fields["encoding"].endswith("16") else 8
    image = bridge.imgmsg_to_cv2(Image(**fields | {"data": bytes.fromhex(fields["data"])}), f"bgr{bits}")
    message = bridge.cv2_to_imgmsg(np.ascontiguousarray(image[..., ::-1]), f"rgb{bits}")
    written = {name: getattr(message, name) for name in fields} | {"data": bytes(message.data).hex()}
    answers.append({"read": image.tolist(), "written": written})
json.dump(answers, sys.stdout)
