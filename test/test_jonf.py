"""JONF's equations, against a least-squares solver and plain loops."""

import itertools
import math

import numpy as np
import pytest
import torch
from staging import START, moved, scene

from divtrack_ros import State, Tracker
from divtrack_ros.geometry import overlap
from divtrack_ros.jonf import fusion
from divtrack_ros.jonf.ridge import online_loss, ridge_filter
from divtrack_ros.jonf.siamese import SiameseBranch
from divtrack_ros.networks.correlation import correlate


def windows(features):
    """The rows of X: every 5x5 window of zero-padded (samples, rows, columns, channels) maps."""
    padded = np.pad(features, ((0, 0), (2, 2), (2, 2), (0, 0)))
    return np.array([padded[s, y : y + 5, x : x + 5] for s, y, x in np.ndindex(*features.shape[:3])])


def test_the_closed_form_is_the_least_squares_solution():
    torch.manual_seed(0)
    features, labels, ridge = torch.randn(2, 6, 7, 3), torch.rand(2, 6, 7), 4.0
    rows = windows(features.numpy()).reshape(84, 75)
    augmented = np.vstack([rows, math.sqrt(ridge) * np.eye(75)]), np.concatenate([labels.flatten(), np.zeros(75)])
    expected = np.linalg.lstsq(*augmented, rcond=None)[0]
    np.testing.assert_allclose(ridge_filter(features, labels, torch.tensor(ridge)).flatten(), expected, atol=1e-4)


def test_the_ridge_layer_has_the_gradient_of_equation_2():
    torch.manual_seed(0)
    features, labels, pull = torch.randn(1, 6, 6, 2, requires_grad=True), torch.rand(1, 6, 6), torch.randn(25, 2)
    rows = (
        torch.nn.functional.unfold(features.permute(0, 3, 1, 2), 5, padding=2)[0]
        .view(2, 25, 36)
        .permute(2, 1, 0)
        .flatten(1)
    )
    printed = (rows.T @ rows + 3 * torch.eye(50)).inverse() @ rows.T @ labels.flatten()
    ours = ridge_filter(features, labels, torch.tensor(3.0))
    gradients = [torch.autograd.grad(f.flatten() @ pull.flatten(), features)[0] for f in (ours, printed)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_the_online_loss_weighs_each_sample():
    responses = torch.tensor([[[1.0, 2]], [[3, 0]]])
    assert online_loss(responses, torch.ones(2, 1, 2), torch.tensor([0.5, 0.1])).item() == pytest.approx(
        0.5 * 1 + 0.1 * 5
    )


@pytest.mark.parametrize("patch_weights", ["tied", "free", "none"])
def test_cross_similarity_is_equation_7(patch_weights):
    torch.manual_seed(0)
    branch = SiameseBranch(4, 3, patch_weights).requires_grad_(False)
    branch.gamma.normal_()
    template, search = torch.randn(5, 5, 3), torch.randn(1, 6, 6, 3)
    patches = [np.s_[y : y + 3, x : x + 3] for y in range(3) for x in range(3)]
    expected = []
    for instance in torch.from_numpy(windows(search.numpy())):
        value = (template * instance).sum()
        for p, q in itertools.product(range(9), repeat=2) if patch_weights != "none" else ():
            gamma = branch.gamma[p if patch_weights == "free" else 0, q]
            value += gamma * (template[patches[p]] * instance[patches[q]]).sum()
        expected.append(value)
    ours = correlate(search, branch.kernel(template.view(1, 25, 3))[0])
    torch.testing.assert_close(ours.flatten(), torch.stack(expected), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_fusion_is_algorithm_1(seed):
    torch.manual_seed(seed)
    online, offline = torch.rand(2, 3, 6, 6) ** 8
    best = (math.inf,)
    for beta, scale in itertools.product(fusion.ONLINE_WEIGHTS, range(3)):
        response = beta * online[scale] + (1 - beta) * offline[scale]
        raised = [math.exp(value / fusion.TEMPERATURE) for value in response.flatten().tolist()]
        *others, peak = sorted(value / sum(raised) for value in raised)
        margin = -(peak**fusion.PEAK_POWER) * sum(value * math.log(value) for value in others)
        cost = fusion.MARGIN_WEIGHT * margin + fusion.BALANCE_WEIGHT * (beta**2 + (1 - beta) ** 2)
        best = min(best, (cost, beta, scale, response))
    fused, beta, scale = fusion.fuse(online, offline)
    assert (beta, scale) == best[1:3]
    torch.testing.assert_close(fused, best[3])


@pytest.mark.parametrize(
    ("name", "settings", "branches"),
    [
        ("jonf", {}, ("online", "offline")),
        ("jonf", {"box_estimator": "scales"}, ("online", "offline")),
        ("jonf-online", {}, ("online",)),
        ("jonf-offline", {}, ("offline",)),
    ],
)
def test_each_variant_tracks_repeatably_and_knows_when_it_is_lost(name, settings, branches):
    tracker, path = Tracker(name, **settings), [moved(START, 4 * index).grown(1.008**index) for index in range(24)]

    def follow():
        tracker.init(scene(START), START)
        return [tracker.update(scene(box)) for box in path[1:]]

    results = follow()
    assert follow() == results
    assert overlap([result.box for result in results], path[1:]).min() > 0.65
    assert results[-1].response.names == branches
    assert results[-1].response.weights.sum() == pytest.approx(1)
    assert tracker.update(scene()).state is State.LOST
    tracker.correct(scene(START), START)
    assert tracker.update(scene(START)).state is State.TRACKING
