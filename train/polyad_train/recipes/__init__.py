"""Recipes: which phases train a model, and what one step of each does."""

from polyad_train.recipes.base import Phase
from polyad_train.recipes.distillation import DistillationConfig
from polyad_train.recipes.fast import FastConfig

RecipeConfig = FastConfig | DistillationConfig
RECIPES = {"fast": FastConfig}  # those that train from images

__all__ = ["RECIPES", "DistillationConfig", "Phase", "RecipeConfig"]
