"""Data sets in their own layouts, generated clips, and the training loop."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from staging import START, moved, scene, write_sequence

from divtrack_ros import Tracker
from divtrack_ros.cli.main import main
from divtrack_ros.errors import InvalidData
from divtrack_ros.geometry import Box, overlap
from divtrack_ros.networks.backbones import load_backbone
from divtrack_ros.networks.weights import SHIPPED, read_tensors, write_tensors
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.training.ablations import DET_VARIANTS, JONF_VARIANTS
from divtrack_ros.training.clips import ClipMaker
from divtrack_ros.training.datasets import Catalogue, find_data
from divtrack_ros.training.loop import Trainer
from divtrack_ros.training.recipes import RECIPES, recipe_of
from divtrack_ros.training.sprites import load_sprite
from divtrack_ros.training.video_sets import box_of_mask

PARTS = ("resnet18-box", "det", "resnet18-iou", "jonf")  # one of each kind
RECORDING_TRAIN = """
import os, pathlib, sys
from divtrack_ros.cli.main import main
from divtrack_ros.networks.weights import write_tensors
from divtrack_ros.training.loop import Trainer

def run_and_record(trainer, run_round=Trainer.run_round):
    losses = run_round(trainer)
    write_tensors(pathlib.Path(sys.argv[-1], "rank" + os.environ["RANK"]), trainer.average.state_dict(), losses)
    return losses

Trainer.run_round = run_and_record
assert main() == 0
# A thread of the process group that outlives the run aborts the exit now and then.
assert not any("gloo" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm"))
"""
VOC = """<annotation><size><width>640</width><height>480</height></size><object><name>rover</name>
<bndbox><xmin>101</xmin><ymin>201</ymin><xmax>164</xmax><ymax>264</ymax></bndbox></object></annotation>"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content) if isinstance(content, str) else cv2.imwrite(str(path), content)


def mask(box, colour=(255, 255, 255)):
    image = np.zeros((480, 640, 3), np.uint8)
    image[box.pixels()] = colour
    return image


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, image = tmp_path_factory.mktemp("data"), scene(START)
    coco = {
        "images": [{"id": 7, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "rover"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": START, "segmentation": [[100, 200, 164, 200, 164, 264, 100, 264]]}
        ],
    }
    files = {
        "duts/DUTS-TR-Image/a.jpg": image,
        "duts/DUTS-TR-Mask/a.png": mask(START),
        "ecssd/images/a.jpg": image,
        "ecssd/ground_truth_mask/a.png": mask(START),
        "voc/Annotations/a.xml": VOC,
        "voc/Annotations/b.xml": VOC,
        "voc/JPEGImages/a.jpg": image,
        "voc/JPEGImages/b.jpg": image,
        "voc/SegmentationObject/b.png": mask(START, (0, 0, 128)),
        "coco/annotations/instances_val.json": json.dumps(coco),
        "coco/val/a.jpg": image,
        "yolo/images/train/a.jpg": image,
        "yolo/labels/train/a.txt": f"0 {132 / 640} {232 / 480} 0.1 {64 / 480}\n",
    }
    for index in range(5):
        files[f"davis/JPEGImages/480p/clip/{index}.jpg"] = scene(moved(START, 3 * index))
        files[f"davis/Annotations/480p/clip/{index}.png"] = mask(moved(START, 3 * index))
    for name, content in files.items():
        write(root / name, content)
    write_sequence(root / "own/clip", length=5)
    return root


def test_every_layout_gives_the_labelled_object(data):
    catalogue = find_data([data])
    assert (len(catalogue.outlined), len(catalogue.boxed), len(catalogue.videos)) == (4, 2, 2)
    for still in catalogue.stills:
        sprite = load_sprite(still, np.random.default_rng(0))
        zoom = 640 / sprite.pixels.shape[1]
        assert overlap(box_of_mask(sprite.pixels[..., 3].copy()).rescaled(zoom, zoom), START) > 0.92, still
    for video in catalogue.videos:
        image, box, _ = video.read(4)
        assert overlap(box, moved(START, 12)) > 0.93
        assert cv2.absdiff(image, scene(moved(START, 12)))[box.pixels()].mean() < 12


def test_a_folder_without_data_is_named(tmp_path):
    with pytest.raises(InvalidData, match="no data set"):
        find_data([tmp_path])


@pytest.mark.parametrize("seed", range(12))
def test_a_staged_frames_box_follows_the_warped_object(tmp_path, seed):
    image = np.full((480, 640, 3), 100, np.uint8)
    image[START.pixels()] = (0, 0, 255)
    write(tmp_path / "a-Image/a.jpg", image)
    write(tmp_path / "a-Mask/a.png", mask(START))
    maker = ClipMaker(Catalogue(find_data([tmp_path]).stills), side=256, crowd=1.0, video_share=0)
    for frame in maker.make(np.random.default_rng(seed), (2, 2)).frames:
        assert box_of_mask(frame.mask) == frame.box
        blue, _, red = np.median(frame.image[frame.mask > 250], 0)
        assert red > 2 * blue


def train(data, output, *arguments):
    return main(
        [str(word) for word in ("train", data, "--output", output, "--clips", 4, "--device", "cpu", *arguments)]
    )


def test_an_interrupted_run_resumes_exactly_and_its_weights_track(data, tmp_path, monkeypatch, capsys):
    write_sequence(tmp_path / "validation/clip", length=4)
    both = ("--rounds", 2, *(f"--part={part}" for part in PARTS))
    assert train(data, tmp_path / "whole", *both, "--workers", 2, "--validate", tmp_path / "validation") == 0
    assert capsys.readouterr().out.count("has AUC") == len(PARTS)

    save = Trainer.save

    def save_and_interrupt(trainer, *arguments):
        save(trainer, *arguments)
        if trainer.rounds_done == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "save", save_and_interrupt)
    statuses = [train(data, tmp_path / "broken", *both, "--workers", 1) for _ in range(len(PARTS) + 1)]
    assert statuses == [130] * len(PARTS) + [0]
    for part in PARTS:
        whole, broken = (read_tensors(tmp_path / run / f"{part}.safetensors")[0] for run in ("whole", "broken"))
        torch.testing.assert_close(whole, broken, rtol=0, atol=0)
    assert train(data, tmp_path / "broken", "--part", "det", "--seed", 5) == 1
    assert "was trained with seed 0" in capsys.readouterr().err


def test_weights_and_a_checkpoint_from_before_an_option_existed_track_and_resume(data, tmp_path):
    linear = ("--part", "det", "--set", "hidden=0")
    assert train(data, tmp_path, *linear, "--rounds", 1) == 0
    for name, record in (("det", "options"), ("checkpoints/det", "recipe")):
        tensors, details = read_tensors(path := tmp_path / f"{name}.safetensors")
        for option in ("rate", "drop_every", "siamese", "hidden"):
            details[record].pop(option, None)
        write_tensors(path, tensors, details)
    tracker = Tracker("det", weights_folder=tmp_path, fast=False, device="cpu")
    tracker.init(scene(START), START)
    assert overlap(tracker.update(scene(moved(START, 6))).box, moved(START, 6)) > 0.7
    assert train(data, tmp_path, *linear, "--rounds", 2) == 0


def test_fine_tuning_on_ones_own_clip_starts_from_the_shipped_weights(data, tmp_path):
    assert train(data / "own", tmp_path, "--tracker", "det", "--plan", "fine-tune", "--rounds", 1) == 0
    for part, name in (("det", "refinement.project.weight"), ("resnet18-box", "project.0.weight")):
        tuned, shipped = (read_tensors(folder / f"{part}.safetensors")[0][name] for folder in (tmp_path, SHIPPED))
        assert 0 < (tuned - shipped).norm() < 0.01 * shipped.norm()


def test_the_papers_rate_drops_to_a_fifth_every_15_epochs():
    schedule = recipe_of("det", "paper").schedule
    epoch = schedule.rounds * schedule.steps_per_round // 50
    assert [schedule.rate_factor(n * epoch) for n in (14, 15, 30, 49)] == pytest.approx([1, 0.2, 0.04, 0.008])


def test_two_processes_under_torchrun_learn_the_same_weights_from_different_clips(data, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(RECORDING_TRAIN)
    arguments = ["train", data, "--part", "det", "--rounds", 2, "--clips", 4, "--device", "cpu", "--output", tmp_path]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run([str(word) for word in (*launcher, script, *arguments)], check=True, timeout=300)
    (first, first_losses), (second, second_losses) = (read_tensors(tmp_path / f"rank{rank}") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, read_tensors(tmp_path / "det.safetensors")[0], rtol=0, atol=0)
    assert first_losses != second_losses


def ablate(data, folder, capsys, *arguments):
    write_sequence(folder / "clip", length=5)
    words = ["ablate", folder, "--frames", 3, "--data", data, "--rounds", 1, "--clips", 2, "--output", folder / "o"]
    assert main([str(word) for word in (*words, *arguments)]) == 0
    rows = (row.split("  ", 1) for row in capsys.readouterr().out.partition("\nvariant")[2].splitlines()[1:] if row)
    return {name: float(figures.split()[0]) for name, figures in rows if name != "retrained variant"}


def test_ablate_trains_and_scores_jonfs_variants(data, tmp_path, capsys):
    scores = ablate(data, tmp_path, capsys)
    assert scores.keys() == JONF_VARIANTS.keys()
    assert scores["fusion"] > 80
    files = (tmp_path / f"o/jonf/offline-patch-weights-{kind}-seed-0/jonf.safetensors" for kind in ("tied", "free"))
    assert [len(read_tensors(path)[0]["siamese.gamma"]) for path in files] == [1, 9]


def test_ablate_trains_and_scores_dets_variants(data, tmp_path, capsys, monkeypatch):
    for name in [name for name, variant in DET_VARIANTS.items() if variant.options is not None][:-1]:
        monkeypatch.delitem(DET_VARIANTS, name)  # each would compile its own graphs
    scores = ablate(data, tmp_path, capsys, "--tracker", "det-lite", "--seeds", 2)
    assert scores.keys() == DET_VARIANTS.keys()
    assert min(score for name, score in scores.items() if "siamese" not in name) > 80
    assert len(list(tmp_path.glob("o/det-lite/siamese-5-heads-seed-?/det-lite.safetensors"))) == 2


def test_the_number_of_heads_is_an_option(data, tmp_path):
    assert train(data, tmp_path, "--part", "det", "--rounds", 1, "--set", "heads=3") == 0
    assert train(data, tmp_path, "--part", "det", "--rounds", 2, "--set", "heads=4") == 1
    tracker = Tracker(weights_folder=tmp_path)
    tracker.init(scene(START), Box(*START))
    assert len(tracker.update(scene(START)).response.parts) == 3


@pytest.mark.parametrize("part", PARTS)
def test_an_objective_reaches_every_parameter_and_can_be_lowered(data, part):
    torch.manual_seed(0)
    recipe, random = RECIPES[part], np.random.default_rng(0)
    network = recipe.network(448, **recipe.network_options)
    objective = recipe.objective(
        network, find_data([data]), Engine("cpu").backbone(load_backbone("resnet18")), torch.float32
    )
    batch = torch.utils.data.default_collate([objective.example(random) for _ in range(2)])
    optimiser, totals = torch.optim.Adam(objective.parameter_groups()), []
    for _ in range(12):
        torch.manual_seed(1)
        optimiser.zero_grad()
        totals.append(sum(objective.losses(batch).values()))
        totals[-1].backward()
        optimiser.step()
    assert totals[-1] < 0.8 * totals[0]
    assert [name for name, value in network.named_parameters() if not value.grad.any()] == []
