"""The parts of benchmarks/ and scripts/ that need no peer."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import time_paper
from benchmarks.colour_words import agreed_colour, changed_pairs, edge_likeness
from benchmarks.control import Student, plot_frontiers
from benchmarks.paper import count_weights, ratio_for_papers_saving, with_ratio
from benchmarks.races import race_of
from benchmarks.untrained import write_widened
from benchmarks.yardsticks import model_multiply_adds
from polyad_runtime.bundle import Bundle
from polyad_train.budget import Budget
from polyad_train.models.gan_int_cls.networks import GanIntClsConfig
from polyad_train.models.time.networks import TimeConfig
from polyad_train.models.time.paper import TimePaperConfig
from polyad_train.runs.settings import Settings, differences
from scripts.bird_prompts import make_prompts


def test_the_rank_sweep_has_the_papers_point():
    dense = GanIntClsConfig(width=32)
    share = count_weights(with_ratio(dense, ratio_for_papers_saving(dense))) / count_weights(dense)
    assert share == pytest.approx(0.81, abs=0.01)


def test_a_widened_run_has_twice_the_channels(trained_run):
    narrow, wide = (run.read_model()[0].generator for run in (trained_run, write_widened(trained_run, Path("wide"))))
    assert wide.to_image[0].in_channels == 2 * narrow.to_image[0].in_channels


@pytest.mark.parametrize("bundle", sorted(Path(__file__).parents[1].glob("models/*-cp")), ids=lambda path: path.name)
def test_each_shipped_bundle_has_a_teacher_and_earns_no_credit_for_wasted_multiply_adds(bundle):
    race, opened = race_of(bundle), Bundle(bundle)
    assert race.teacher.read_config().settings.model.size == race.size
    assert 0.6 < model_multiply_adds(opened) / opened.manifest.arithmetic.multiply_adds < 1


def test_the_controls_frontiers_run_from_the_cheapest_student_of_each_kind():
    students = [Student("CP", 2, 3, 1, 0.5, 0, 20), Student("CP", 4, 2, 4, 0.7, 0, 30), Student("dense", 2, *[9] * 5)]
    by_time, by_size, fid_by_time, _ = (axes.lines for axes in plot_frontiers(students, "Birds").axes)
    assert [line.get_label() for line in by_time] == ["CP", "dense"]
    assert by_time[0].get_xydata().tolist() == [[2, 0.7], [3, 0.5]]
    assert by_size[0].get_xydata().tolist() == [[1, 0.5], [4, 0.7]]
    assert fid_by_time[0].get_xydata().tolist() == [[2, 30], [3, 20]]


def test_own_prompts_avoid_the_captions():
    captions = {prompt.replace(",", "") for prompt in make_prompts(50, set())}
    assert captions.isdisjoint(prompt.replace(",", "") for prompt in make_prompts(50, captions))


def test_times_ablations_cover_the_papers_and_each_changes_one_thing():
    standard = Settings(TimeConfig(), TimePaperConfig(), Budget(1, "steps"))
    for sweep, count in {"attention": 5, "parts": 4, "hinge": 4}.items():
        first, *others = (settings for _, settings in time_paper.variations(time_paper.Sweep(sweep), standard))
        assert (first, len({first, *others})) == (standard, count)
        for settings in others:
            assert len({line.split(":")[0].split("_")[0] for line in differences(standard, settings)}) == 1


def test_edge_maps_follow_the_outline_and_not_the_colour():
    red, blue, moved = np.zeros((3, 1, 32, 32, 3), np.uint8)
    red[:, 4:14, 4:14, 0] = blue[:, 4:14, 4:14, 2] = moved[:, 18:28, 18:28, 0] = 200
    assert edge_likeness(red, blue) == pytest.approx(1)
    assert edge_likeness(red, moved) < 0


def test_a_photos_colour_is_the_one_that_most_captions_name_first():
    assert agreed_colour(["A Gray bird with red feet"] * 7 + ["a red bird"] * 3) == "grey"
    assert agreed_colour(["a grey bird"] * 6 + ["a bird"] * 4) is None
    ((before, after),) = changed_pairs(["no colour", "A red bird, black wings"], 5)
    assert [one == other for one, other in zip(before.split(), after.split(), strict=True)] == [1, 0, 1, 1, 1]
