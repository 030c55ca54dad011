import json

import pytest

from tests.train.pinned import PINS, RECIPES, measure


def with_remainders(values):
    """Also what an objective adds to the pixel loss, where a small term's weight would drown in the sum."""
    steps = [name.removesuffix("pixels") for name in values if name.endswith("pixels")]
    return values | {f"{step}remainder": values[f"{step}objective 0"] - values[f"{step}pixels"] for step in steps}


@pytest.mark.parametrize(
    "recipe", [pytest.param(name, marks=[pytest.mark.slow] if "time" in name else []) for name in RECIPES]
)
def test_the_losses_are_as_pinned(recipe, discs, backbone_file):
    # From AVX-512 to AVX2 kernels, a student's losses move by up to 1%, and the others' by 0.05%.
    tolerance = 0.03 if recipe.startswith("distillation") else 0.005
    pinned = pytest.approx(with_remainders(json.loads(PINS.read_text())[recipe]), rel=tolerance, abs=2e-6)
    measured = with_remainders(measure(recipe, discs, backbone_file))
    assert measured == pinned, "If the change is meant, run: python -m tests.train.pinned"
