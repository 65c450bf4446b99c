import pytest

from divtrack_ros.config import NodeSettings
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.settings_files import read_settings_file


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"thread": 2}, "no setting 'thread'; did you mean 'threads'"),
        ({"threads": 0}, "from 1 to 64, not 0"),
        ({"threads": 1.5}, "whole number"),
        ({"threads": True}, "whole number"),
        ({"redetect": 1}, "true or false"),
        ({"size_rate": float("nan")}, "from 0.01 to 1"),
        ({"tracker": "kcf"}, "one of det"),
        ({"lost_confidence": 0.99}, "must not exceed tracking_confidence"),
    ],
)
def test_a_bad_setting_is_refused_with_what_is_allowed(values, reason):
    with pytest.raises(InvalidSetting, match=reason):
        NodeSettings().changed(values)


@pytest.mark.parametrize(
    "text",
    [
        "tracker: det\nimage_timeout: 2.0\nthreads: 2\n",
        "\ufeff# robot 4\r\n\r\n/**:\r\n  ros__parameters:\r\n    tracker: DET\r\n"
        "    image_timeout: 2\r\n    threads: 2.0",
        "front:\n\ttracker_node:\n\t\tros__parameters:\n\t\t\timage_timeout:\t2e0\n\t\t\tthreads: '2'\n",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    (tmp_path / "settings.yaml").write_bytes(text.encode())
    settings = NodeSettings().changed(read_settings_file(tmp_path / "settings.yaml"))
    assert repr(settings) == repr(NodeSettings(image_timeout=2.0, threads=2))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("threads:2", "space after the colon"),
        ("threads: [", "cannot read"),
        ("a: {ros__parameters: {threads: 1}}\nb: {ros__parameters: {threads: 2}}", "two values"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, text, reason):
    (tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(InvalidSetting, match=reason):
        read_settings_file(tmp_path / "settings.yaml")
