import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from polyad_runtime.tokenizer import Tokenizer
from polyad_train.compression.planning.kernels import model_kernels
from polyad_train.compression.planning.latency import LatencyModel
from polyad_train.compression.planning.search import Planner
from polyad_train.compression.planning.sensitivity import Sensitivity, measure_sensitivities
from polyad_train.data.batches import CaptionBatches
from polyad_train.nn.cp import CPUpsample2d, LayerPlan
from tests.support import modelled_latencies, random_model, tiny_model

CONFIG = tiny_model(None, width=32)


def sensitivities_of(model):
    words = [f"word{number}" for number in range(20)]
    return measure_sensitivities(model, CaptionBatches([words], Tokenizer(words, 6), torch.device("cpu"), 0))


@pytest.fixture(scope="module")
def sensitivities():
    return sensitivities_of(random_model(CONFIG))


@pytest.fixture(scope="module")
def planner(sensitivities):
    return Planner(CONFIG, sensitivities, LatencyModel(modelled_latencies()))


def test_the_teacher_has_no_error_and_more_speed_costs_more(planner):
    plans = [planner.plan(speedup) for speedup in (1.5, 3, 5)]
    assert all(plan.speedup >= wanted for plan, wanted in zip(plans, (1.5, 3, 5), strict=True))
    errors = [planner.predict(plan.config).error for plan in plans]
    assert 0 < errors[0] < errors[1] < errors[2]
    assert abs(planner.predict(CONFIG).error) < 1e-3 * errors[2]


def test_a_whole_models_kernels_take_the_time_that_the_search_adds_up(planner):
    student, latency = planner.plan(3), LatencyModel(modelled_latencies())
    assert latency(model_kernels(CONFIG)) / latency(model_kernels(student.config)) == pytest.approx(student.speedup)


def test_no_dense_plan_that_is_fast_enough_beats_the_chosen_one(planner):
    limit = planner.predict(CONFIG).microseconds / 3
    chosen = planner.predict(planner.plan(3, ["dense"]).config)
    choices = [(16, 64, 128), (16, 64), (32, 64, 128), (16, 32), (16, 32, 64), (16, 32)]
    others = [
        planner.predict(CONFIG.with_plan(dict(zip(CONFIG.plan(), map(LayerPlan, widths), strict=True))))
        for widths in itertools.product(*choices)
    ]
    assert chosen.microseconds <= limit
    assert chosen.error <= min(other.error for other in others if other.microseconds <= 0.98 * limit)


def test_the_device_decides_the_form(sensitivities):
    def forms(depthwise_cost):
        planner = Planner(CONFIG, sensitivities, LatencyModel(modelled_latencies(depthwise_cost)))
        return {layer.form for layer in planner.plan(3).config.layers.values()}

    assert forms(1e5) == {"dense"}
    assert forms(0.01) - {"dense"}


def test_a_block_that_does_nothing_is_made_smallest():
    model = random_model(CONFIG)
    model.generator.to_4px[1].branch[4][1].weight.data.zero_()
    planner = Planner(CONFIG, sensitivities_of(model), LatencyModel(modelled_latencies()))
    assert planner.plan(1.5).config.layers["block_4px"].channels == 16


@given(st.integers(1, 6), st.integers(1, 6))
def test_a_kernel_that_is_one_fast_component_loses_nothing_in_that_form(inputs, outputs):
    torch.manual_seed(0)
    layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
    free = Sensitivity(layer, torch.eye(inputs), torch.eye(outputs))
    assert free.error(inputs, outputs, LayerPlan(outputs, "fast", 16)) > 0.05 * layer.weight.square().sum()
    layer.weight.data = CPUpsample2d(inputs, outputs, 1).dense_kernel().detach()
    tied = Sensitivity(layer, torch.eye(inputs), torch.eye(outputs))
    assert tied.error(inputs, outputs, LayerPlan(outputs, "fast", 1)) < 1e-4 * layer.weight.square().sum()
