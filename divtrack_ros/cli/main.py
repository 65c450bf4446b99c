"""Argument parsing. Each command's module is imported only when it runs, because PyTorch loads slowly."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from pathlib import Path

from divtrack_ros.config import TRACKERS
from divtrack_ros.errors import DivtrackError

_MOST_DEFAULT_WORKERS = 8  # each holds a video's trials, which in Full HD is most of a gigabyte


def _count(least: int) -> type[int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number  # type: ignore[return-value]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("divtrack", description="Track any object in a video.")
    commands = parser.add_subparsers(dest="command", required=True)

    machine = argparse.ArgumentParser(add_help=False)
    machine.add_argument("--device", help="auto (default), cpu, cuda or cuda:N")
    machine.add_argument("--threads", type=_count(1), help="CPU threads (default 1)")
    settings = argparse.ArgumentParser(add_help=False, parents=[machine])
    settings.add_argument("--weights-folder", metavar="FOLDER", help="searched first for weights and backbones")
    settings.add_argument("--params", type=Path, metavar="FILE.yaml", help="settings; the node's file also works")
    settings.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="one setting; repeatable")
    compared = argparse.ArgumentParser(add_help=False, parents=[settings])
    compared.add_argument(
        "--tracker",
        dest="trackers",
        action="append",
        metavar="NAME",
        help=f"{', '.join(TRACKERS)}, any of them with -plain, csrt, nanotrack or vittrack; repeatable",
    )
    compared.add_argument("--peers", type=Path, metavar="FOLDER", help="holds NanoTrack's and VitTrack's ONNX files")

    spread = argparse.ArgumentParser(add_help=False)
    spread.add_argument(
        "--workers",
        type=_count(0),
        default=min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        help="processes that track videos or make clips (default %(default)s)",
    )

    track = commands.add_parser("track", parents=[settings], help="follow boxes through a video, and write a CSV")
    track.add_argument("source", help="a video, a folder of images, a rosbag2 recording or a webcam's number")
    track.add_argument("--box", action="append", required=True, metavar="L,T,W,H", help="in pixels; repeatable")
    track.add_argument("--tracker", metavar="NAME", help=f"{', '.join(TRACKERS)} (default det)")
    track.add_argument("--start", type=_count(0), default=0, metavar="FRAME", help="the boxes' frame; the first is 0")
    track.add_argument("--topic", default="", help="the image topic, if a recording has several")
    track.add_argument("--output", type=Path, metavar="FILE.csv", help="default: standard output")
    track.add_argument("--video", type=Path, metavar="FILE.mp4", help="also write the frames with their boxes")

    evaluate = commands.add_parser("eval", parents=[compared, spread], help="measure accuracy on labelled videos")
    evaluate.add_argument("folder", type=Path)
    evaluate.add_argument(
        "--trials", action="store_true", help="also hide the target, and measure honesty and recovery"
    )
    evaluate.add_argument(
        "--replays", type=_count(1), default=1, metavar="N", help="track each video N ways, to average out chance"
    )
    evaluate.add_argument(
        "--output", type=Path, default=Path("runs/eval"), metavar="FOLDER", help="for scores and plots (runs/eval)"
    )

    bench = commands.add_parser("bench", parents=[compared], help="measure speed and memory beside the peers")
    bench.add_argument("--frames", type=_count(2), default=150, help="for each case (default 150)")

    train = commands.add_parser("train", parents=[machine, spread], help="train weights; repeat the command to resume")
    train.add_argument("data", type=Path, nargs="+", help="folders that hold data sets")
    chosen = train.add_mutually_exclusive_group()
    chosen.add_argument("--tracker", metavar="NAME", help="train only the parts that this tracker uses")
    chosen.add_argument("--part", dest="parts", action="append", metavar="NAME", help="default: all; repeatable")
    train.add_argument(
        "--plan",
        choices=("shipped", "fine-tune", "paper"),
        default="shipped",
        help="the shipped weights' recipe (default), a short run that starts from them, or the paper's schedule",
    )
    train.add_argument("--output", type=Path, default=Path("runs/train"), metavar="FOLDER", help="default runs/train")
    train.add_argument("--rounds", type=_count(1), help="default: the recipe's")
    train.add_argument("--clips", type=_count(1), help="new clips in each round; default: the recipe's")
    train.add_argument("--seed", type=_count(0))
    train.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="an option of the recipe")
    train.add_argument("--validate", type=Path, metavar="FOLDER", help="labelled videos to track during training")
    train.add_argument("--validate-every", type=_count(1), default=4, metavar="ROUNDS")

    ablate = commands.add_parser(
        "ablate", parents=[settings, spread], help="repeat a paper's ablations on labelled videos"
    )
    ablate.add_argument("--tracker", default="jonf", metavar="NAME", help="jonf (default), det, det-lite or det-50")
    ablate.add_argument("--seeds", type=_count(1), default=1, help="runs of each variant that is trained (default 1)")
    ablate.add_argument("folder", type=Path)
    ablate.add_argument("--frames", type=_count(2), help="use only the start of each video")
    ablate.add_argument(
        "--data", type=Path, nargs="+", help="training data, for the variants that need their own weights"
    )
    ablate.add_argument("--rounds", type=_count(1), default=2, help="of training for each of those (default 2)")
    ablate.add_argument("--clips", type=_count(1), default=640, help="in each round (default 640)")
    ablate.add_argument(
        "--output", type=Path, default=Path("runs/ablate"), metavar="FOLDER", help="default runs/ablate"
    )

    vot = commands.add_parser("vot", parents=[settings], help="serve vot-toolkit, which starts this command")
    vot.add_argument("--tracker", metavar="NAME", help=f"{', '.join(TRACKERS)} (default det)")

    download = commands.add_parser("download", help="fetch the backbones, so that tracking needs no network")
    download.add_argument("--tracker", metavar="NAME", help="only this tracker's backbone; default: all")
    download.add_argument("--to", type=Path, metavar="FOLDER", help="to carry to a robot; default: this user's cache")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        importlib.import_module(f"divtrack_ros.cli.{options.command}").run(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DivtrackError, OSError) as error:
        print(f"divtrack {options.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
