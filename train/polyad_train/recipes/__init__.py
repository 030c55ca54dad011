"""Recipes: which phases train a model, and what one step of each does."""

from polyad_train.recipes.base import Phase
from polyad_train.recipes.distillation import DistillationConfig
from polyad_train.recipes.fast import FastConfig
from polyad_train.recipes.paper import PaperConfig

RecipeConfig = FastConfig | PaperConfig | DistillationConfig
RECIPES: dict[str, type[FastConfig | PaperConfig]] = {"fast": FastConfig, "paper": PaperConfig}  # for `fit`

__all__ = ["RECIPES", "DistillationConfig", "PaperConfig", "Phase", "RecipeConfig"]
