"""That the benchmark runs and reports every interface. How fast anything is, is not a test's business."""

import importlib.util

from divtrack_ros.cli.main import main


def test_bench_reports_every_case_and_interface(capsys):
    assert main(["bench", "--tracker", "det-lite", "--frames", "2", "--device", "cpu"]) == 0
    tables = {table.split("  ")[0]: table.splitlines()[1:] for table in capsys.readouterr().out.strip().split("\n\n")}
    assert tables.keys() >= {
        "320x240, ms",
        "3840x2160, ms",
        "lost, ms",
        "a core busy, ms",
        "stages, ms",
        "command line",
    }
    assert ("det-lite through ROS, ms" in tables) == bool(importlib.util.find_spec("divtrack_ros.msg"))
    assert all(float(value) > 0 for value in tables["640x480, ms"][0].split()[1:])
