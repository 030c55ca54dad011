"""The parts of benchmarks/ and scripts/ that need no peer."""

from pathlib import Path

import pytest

from benchmarks.paper import count_weights, ratio_for_papers_saving, with_ratio
from benchmarks.untrained import write_widened
from polyad_train.models.gan_int_cls import GanIntClsConfig
from scripts.bird_prompts import make_prompts


def test_the_rank_sweep_has_the_papers_point():
    dense = GanIntClsConfig(width=32)
    share = count_weights(with_ratio(dense, ratio_for_papers_saving(dense))) / count_weights(dense)
    assert share == pytest.approx(0.81, abs=0.01)


def test_a_widened_run_has_twice_the_channels(trained_run):
    narrow, wide = (run.read_model()[0].generator for run in (trained_run, write_widened(trained_run, Path("wide"))))
    assert wide.to_image[0].in_channels == 2 * narrow.to_image[0].in_channels


def test_own_prompts_avoid_the_captions():
    captions = {prompt.replace(",", "") for prompt in make_prompts(50, set())}
    assert captions.isdisjoint(prompt.replace(",", "") for prompt in make_prompts(50, captions))
