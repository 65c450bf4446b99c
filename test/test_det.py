"""DET's equations, against worked examples, plain convolutions and autograd."""

import math
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from staging import START, scene
from torch.nn.functional import conv2d

from divtrack_ros.det.losses import classification_loss, model_diversity_loss, response_diversity_loss
from divtrack_ros.det.memory import SampleWeights
from divtrack_ros.det.network import Fusion
from divtrack_ros.det.optimiser import FilterOptimiser, Labels
from divtrack_ros.det.rules import fuse_by_rule
from divtrack_ros.geometry import CENTRED, Window
from divtrack_ros.images import crop
from divtrack_ros.networks.correlation import FILTER_SIDE, TAPS, correlate, correlate_transposed, tap_coverage
from divtrack_ros.networks.score_maps import MAP_SIDE

HEADS, SAMPLES, WIDTH = 2, 3, 4
CENTRES = torch.tensor([[[128.5, 128.5], [90.0, 170.0], [60.0, 100.0]]])
WEIGHTS = torch.tensor([[[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]])
WHOLE_FILTER = torch.tensor([[80.0, 80.0]])


@pytest.fixture
def problem():
    torch.manual_seed(0)
    return 0.1 * torch.randn(1, HEADS, SAMPLES, MAP_SIDE, MAP_SIDE, WIDTH), 0.1 * torch.randn(1, HEADS, TAPS, WIDTH)


def plain_correlation(features, filters):
    kernels = filters[0].view(HEADS, 1, FILTER_SIDE, FILTER_SIDE, WIDTH).permute(0, 1, 4, 2, 3)
    maps = [
        conv2d(x.permute(0, 3, 1, 2), kernel, padding=2)[:, 0] for x, kernel in zip(features[0], kernels, strict=True)
    ]
    return torch.stack(maps)[None]


def residuals(optimiser, features, filters):
    """Eq. 2 as printed, and the regulariser of Eq. 1, as one vector for each head."""
    y, m, v = optimiser.labels(CENTRES)
    s = plain_correlation(features, filters)
    data = WEIGHTS.sqrt()[..., None, None] * v * (m * s + (1 - m) * s.clamp(min=0) - y)
    return torch.cat([data.flatten(2), (optimiser.regulariser * filters).flatten(2)], 2)[0]


def steps(optimiser, features, filters, sides=WHOLE_FILTER):
    return optimiser.descend(filters, features, optimiser.labels(CENTRES), WEIGHTS, correlate(features, filters), sides)


def test_correlation_and_its_gradients_equal_a_convolution(problem):
    features, filters = (part.requires_grad_() for part in problem)
    ours, plain = correlate(features, filters), plain_correlation(features, filters)
    torch.testing.assert_close(ours, plain)
    pull = torch.randn_like(plain)
    expected = torch.autograd.grad(plain, (features, filters), pull)
    torch.testing.assert_close(torch.autograd.grad(ours, (features, filters), pull), expected)
    torch.testing.assert_close(correlate_transposed(features, pull), expected[1])


@pytest.mark.parametrize("sides", [WHOLE_FILTER, torch.tensor([[24.0, 70.0]])])
def test_a_step_is_equations_3_and_4_by_autograd(problem, sides):
    features, filters = problem
    optimiser = FilterOptimiser(HEADS)
    gradient = torch.func.grad(lambda f: residuals(optimiser, features, f).square().sum() / 2)(filters)
    direction = gradient * tap_coverage(sides).clamp(min=1 / (1 + math.exp(2.5)))
    along = torch.autograd.functional.jvp(lambda f: residuals(optimiser, features, f), filters, direction)[1]
    alpha = (gradient * direction).sum((0, 2, 3)) / along.square().sum(1)

    stepped, scores = next(steps(optimiser, features, filters, sides))

    torch.testing.assert_close(stepped, filters - 0.9 * alpha[:, None, None] * direction)
    torch.testing.assert_close(scores, plain_correlation(features, stepped))


def test_heads_that_take_turns_step_as_they_do_together(problem):
    features, filters = problem
    optimiser = FilterOptimiser(HEADS)
    for value in (optimiser.regulariser, optimiser.log_step, optimiser.context_logit):
        value.data += torch.rand_like(value)
    labels, scores, sides = optimiser.labels(CENTRES), correlate(features, filters), torch.tensor([[24.0, 70.0]])
    together, _ = next(optimiser.descend(filters, features, labels, WEIGHTS, scores, sides))
    for head in (slice(number, number + 1) for number in range(HEADS)):
        own = (filters[:, head], features[:, head], Labels(*(part[:, head] for part in labels)), WEIGHTS[:, head])
        torch.testing.assert_close(next(optimiser.descend(*own, scores[:, head], sides, head))[0], together[:, head])


def test_each_head_takes_its_turn_once_an_interval(tracker):
    tracker.init(scene(START), START)
    appearance, stepped = tracker._target._searcher._appearance, []
    _, sample, _ = appearance.score(tracker._networks.extract(crop(scene(START), Window.around(START)))[1])
    for _ in range(tracker.settings.update_interval):
        before = appearance.filters.clone()
        with torch.inference_mode():
            appearance.learn(sample, CENTRED, tracker.settings, distracted=False)
        stepped.append((appearance.filters != before)[0].flatten(1).any(1).nonzero().item())
    assert sorted(stepped) == [0, 1, 2, 3, 4]


def test_descent_lowers_every_heads_loss(problem):
    features, filters = problem
    optimiser = FilterOptimiser(HEADS)
    iterates = [filters, *(f for f, _ in islice(steps(optimiser, features, filters), 6))]
    losses = torch.stack([residuals(optimiser, features, f).square().sum(1) for f in iterates])
    assert (losses.diff(dim=0) < 0).all()


def test_unrolled_gradients_equal_those_of_plain_convolutions(problem, monkeypatch):
    features, filters = problem
    optimiser = FilterOptimiser(HEADS)

    def gradients():
        final, _ = next(islice(steps(optimiser, features.requires_grad_(), filters), 2, None))
        return torch.autograd.grad(final.square().sum(), (features, optimiser.curves, optimiser.log_step))

    def plain_transposed(x, scores):
        return torch.func.vjp(lambda f: plain_correlation(x, f), filters)[1](scores)[0]

    ours = gradients()
    monkeypatch.setattr("divtrack_ros.det.optimiser.correlate", plain_correlation)
    monkeypatch.setattr("divtrack_ros.det.optimiser.correlate_transposed", plain_transposed)
    torch.testing.assert_close(ours, gradients(), atol=1e-4, rtol=1e-3)


def test_labels_start_as_dimps():
    y, m, v = (part[0, 0, 0, 8] for part in FilterOptimiser(1).labels(CENTRES, side=16))
    assert y[[8, 9, 15]].tolist() == pytest.approx([1, math.exp(-0.5 / 0.81), 0], abs=1e-3)
    assert m[[8, 10, 15]].tolist() == pytest.approx([0.947, 0.5, 0.047], abs=1e-3)
    assert (v == 1).all()


def test_classification_loss_forgives_only_negative_background():
    scores, labels = torch.tensor([0.5, -0.5, 0.3, -0.9]), torch.tensor([1.0, 0.5, 0.04, 0.0])
    assert classification_loss(scores, labels).item() == pytest.approx((0.25 + 1 + 0.09 + 0) / 4)


def test_model_diversity_is_the_mean_absolute_cosine():
    filters = torch.tensor([[1.0, 0], [0, 2], [-3, 4]]).view(1, 3, 1, 2)
    assert model_diversity_loss(filters).item() == pytest.approx((0 + 0.6 + 0.8) / 3)
    assert model_diversity_loss(filters[:, :1]).item() == 0


def test_response_diversity_ignores_the_target_and_negative_scores():
    labels = torch.tensor([1.0, 0, 0, 0]).view(1, 1, 1, 2, 2)
    responses = torch.tensor([[9.0, 3, 4, -7], [9, 1, -5, 0]]).view(1, 2, 1, 2, 2)
    assert response_diversity_loss(responses, labels).item() == pytest.approx(0.6)


def test_fusion_is_equation_10():
    torch.manual_seed(0)
    fusion, responses = Fusion(), 5 * torch.randn(1, 3, 1, MAP_SIDE, MAP_SIDE)
    ratings = [
        math.exp(fusion.rate(torch.nn.functional.pad(response, (1,) * 4).flatten()).item()) for response in responses[0]
    ]
    expected = [rating / sum(ratings) for rating in ratings]
    fused, weights = fusion(responses)
    assert weights.flatten().tolist() == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(fused[0], sum(w * r for w, r in zip(expected, responses[0], strict=True)))


@given(st.lists(st.tuples(st.floats(0.001, 0.8), st.floats(0.001, 0.8)), max_size=60))
def test_memory_weights_stay_a_distribution_that_keeps_the_first_frame(rates):
    weights = SampleWeights(heads=2, capacity=8, initial=3)
    for pair in rates:
        assert 3 <= weights.add(np.array(pair, np.float32)) < 8
    np.testing.assert_allclose(weights.values.sum(1), 1, rtol=1e-4)
    assert (weights.values[:, :3].sum(1) >= 0.2499).all()


def test_each_head_weighs_the_memory_itself_and_the_lightest_sample_goes():
    weights = SampleWeights(heads=2, capacity=4, initial=1)
    slots = [weights.add(np.array(rates, np.float32)) for rates in ([0.1, 0.2], [0.01, 0.01], [0.1, 0.1], [0.1, 0.2])]
    assert slots == [1, 2, 3, 2]
    assert weights.values[:, 2].tolist() == pytest.approx([0.1, 0.2])


def test_the_fixed_rules_weigh_a_high_head_and_a_clean_head():
    maps = np.zeros((2, 16, 16), np.float32)
    maps[0, ::2], maps[1, ::2] = 0.4, 0.01
    maps[:, 5, 5] = 0.9, 0.3
    assert fuse_by_rule(maps, "mean")[0] == pytest.approx(maps.mean(0))
    assert fuse_by_rule(maps, "max")[1] == pytest.approx([0.75, 0.25])
    assert fuse_by_rule(maps, "psr")[1][1] > 0.9
