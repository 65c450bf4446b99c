"""Every camera's pixels, read exactly or refused with the reason."""

import importlib.util
import io
import json
import struct
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from staging import COLOUR_ENCODINGS, ENCODINGS, START, fields_as_message, image_fields, scene

from divtrack_ros.encodings import decode, image_size, packed
from divtrack_ros.errors import InvalidImage

COLOURS = np.array(
    [[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[20, 20, 20], [230, 230, 230], [40, 160, 220]]], np.uint8
)
CHART = COLOURS.repeat(16, 0).repeat(16, 1)


def compressed(data, text="jpeg"):
    return fields_as_message({"format": text, "data": bytes(data)})


@pytest.mark.parametrize("options", [{}, {"padding": 13, "big_endian": True}, {"padding": 64}])
@pytest.mark.parametrize("encoding", COLOUR_ENCODINGS)
def test_a_colour_chart_survives_every_encoding(encoding, options):
    image = decode(fields_as_message(image_fields(CHART, encoding, **options)))
    assert image.shape == CHART.shape
    np.testing.assert_allclose(image[8::16, 8::16] // 256 ** (image.itemsize - 1), COLOURS, atol=2)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_packing_halves_8_bit_colour_and_keeps_the_picture(encoding):
    message = fields_as_message(image_fields(CHART, encoding, padding=8))
    smaller = packed(message)
    np.testing.assert_allclose(decode(smaller), decode(message), atol=2)
    if encoding in ("rgb8", "bgr8", "rgba8", "bgra8"):
        assert len(smaller.data) == CHART.size / 2
    else:
        assert smaller is message


def test_an_odd_size_is_not_packed():
    message = fields_as_message(image_fields(CHART[1:]))
    assert packed(message) is message


def test_padded_rows_of_an_odd_width_decode_exactly():
    image = np.random.default_rng(0).integers(0, 256, (20, 641, 3), np.uint8)
    fields = image_fields(image, "rgb8", padding=61)
    assert fields["step"] == 1984
    assert np.array_equal(decode(fields_as_message(fields)), image)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"data": bytes(100)}, "has 100 bytes"),
        ({"data": bytes(10**6)}, "has 1000000 bytes"),
        ({"step": 10}, "step 10 is too small"),
        ({"encoding": "h264"}, "'h264' is not supported"),
        ({"width": 0}, "too small"),
        ({"width": 2**31, "height": 2**31}, "too large"),
        ({"encoding": "yuyv", "width": 47}, "pairs of pixels"),
    ],
)
def test_a_malformed_image_is_refused_with_the_reason(change, reason):
    with pytest.raises(InvalidImage, match=reason):
        decode(fields_as_message(image_fields(CHART) | change))


@given(st.sampled_from(ENCODINGS), st.integers(6, 20), st.integers(6, 20), st.integers(0, 170), st.integers(0, 4000))
def test_any_header_decodes_to_its_size_or_is_refused(encoding, width, height, step, length):
    fields = {"encoding": encoding, "width": width, "height": height, "step": step, "data": bytes(length)}
    try:
        image = decode(fields_as_message(fields | {"is_bigendian": 0}))
    except InvalidImage:
        return
    assert image.shape[:2] == (height, width)


def test_compressed_images_are_read_by_their_content():
    grey = cv2.cvtColor(CHART, cv2.COLOR_BGR2GRAY)
    assert np.array_equal(decode(compressed(cv2.imencode(".png", CHART)[1], "jpeg")), CHART)
    misleading = decode(compressed(cv2.imencode(".jpg", grey)[1], "yuv422_yuy2; jpeg compressed mono8"))
    np.testing.assert_allclose(misleading, grey, atol=2)
    mosaic = np.frombuffer(image_fields(CHART, "bayer_grbg8")["data"], np.uint8).reshape(32, 48)
    developed = decode(compressed(cv2.imencode(".png", mosaic)[1], "bayer_grbg8; png compressed "))
    assert np.array_equal(developed[8::16, 8::16], COLOURS)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.95])
def test_a_truncated_image_is_refused(suffix, share):
    data = cv2.imencode(suffix, scene(START))[1]
    with pytest.raises(InvalidImage):
        decode(compressed(data[: int(share * len(data))]))


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_small_file_of_a_huge_image_is_refused_without_decoding(side):
    file = io.BytesIO()
    PIL.Image.new("L", (8, 8)).save(file, "PNG")
    data = bytearray(file.getvalue())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    tracemalloc.start()
    with pytest.raises(InvalidImage, match="too large"):
        image_size(compressed(data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 2**20


def cv_bridge(requests):
    """ROS's own where it is sourced, else Debian's."""
    python = sys.executable if importlib.util.find_spec("cv_bridge") else "/usr/bin/python3"
    options = {"capture_output": True, "text": True, "check": False, "env": None if python == sys.executable else {}}
    if (
        not Path(python).exists()
        or subprocess.run([python, "-c", "import cv_bridge.boost.cv_bridge_boost"], **options).returncode
    ):
        pytest.skip("no working cv_bridge")
    answer = subprocess.run(
        [python, Path(__file__).with_name("cv_bridge_peer.py")], input=json.dumps(requests), **options
    )
    assert answer.returncode == 0, answer.stderr
    return json.loads(answer.stdout)


def test_cv_bridge_and_this_package_read_each_others_images():
    picture = scene(START)[190:270, 90:170]
    # Debian's cv_bridge is older than the YUYV and NV names.
    encodings = [name for name in COLOUR_ENCODINGS if name.endswith(("8", "16")) or name == "yuv422"]
    messages = [image_fields(picture, encoding) for encoding in encodings]
    answers = cv_bridge([fields | {"data": fields["data"].hex()} for fields in messages])
    for fields, answer in zip(messages, answers, strict=True):
        ours, written = decode(fields_as_message(fields)), answer["written"]
        assert np.array_equal(ours, answer["read"]), fields["encoding"]
        assert np.array_equal(decode(fields_as_message(written | {"data": bytes.fromhex(written["data"])})), ours)
