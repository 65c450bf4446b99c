"""Data sets in their own layouts, generated clips, and the training loop."""

import json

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
from divtrack_ros.networks.weights import read_tensors
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.training.clips import ClipMaker
from divtrack_ros.training.datasets import Catalogue, find_data
from divtrack_ros.training.loop import Trainer
from divtrack_ros.training.recipes import RECIPES
from divtrack_ros.training.sprites import load_sprite
from divtrack_ros.training.video_sets import box_of_mask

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
    assert train(data, tmp_path / "whole", "--rounds", 2, "--workers", 1, "--validate", tmp_path / "validation") == 0
    assert capsys.readouterr().out.count("has AUC") == len(RECIPES)

    save = Trainer.save

    def save_and_interrupt(trainer, *arguments):
        save(trainer, *arguments)
        if trainer.rounds_done == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "save", save_and_interrupt)
    assert [train(data, tmp_path / "broken", "--rounds", 2) for _ in range(len(RECIPES) + 1)] == [130] * len(
        RECIPES
    ) + [0]
    for part in RECIPES:
        whole, broken = (read_tensors(tmp_path / run / f"{part}.safetensors")[0] for run in ("whole", "broken"))
        torch.testing.assert_close(whole, broken, rtol=0, atol=0)
    assert train(data, tmp_path / "broken", "--seed", 5) == 1
    assert "was trained with seed 0" in capsys.readouterr().err


def test_ablate_trains_and_scores_every_variant(data, tmp_path, capsys):
    write_sequence(tmp_path / "clip", length=5)
    arguments = [
        "ablate",
        tmp_path,
        "--frames",
        3,
        "--data",
        data,
        "--rounds",
        1,
        "--clips",
        2,
        "--output",
        tmp_path / "o",
    ]
    assert main([str(word) for word in arguments]) == 0
    rows = capsys.readouterr().out.partition("\nvariant")[2].splitlines()[1:]
    assert len(rows) == 11
    assert float(rows[0].split()[1]) > 80
    assert [
        len(read_tensors(tmp_path / f"o/{kind}/jonf.safetensors")[0]["siamese.gamma"]) for kind in ("tied", "free")
    ] == [1, 9]


def test_the_number_of_heads_is_an_option(data, tmp_path):
    assert train(data, tmp_path, "--part", "det", "--rounds", 1, "--set", "heads=3") == 0
    assert train(data, tmp_path, "--part", "det", "--rounds", 2, "--set", "heads=4") == 1
    tracker = Tracker(weights_folder=tmp_path)
    tracker.init(scene(START), Box(*START))
    assert len(tracker.update(scene(START)).response.parts) == 3


@pytest.mark.parametrize("part", RECIPES)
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
