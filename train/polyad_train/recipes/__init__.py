"""Recipes: which phases train a model, and what one step of each does."""

from polyad_train.recipes.base import Phase
from polyad_train.recipes.fast import FastConfig

RecipeConfig = FastConfig
RECIPES: dict[str, type[RecipeConfig]] = {"fast": FastConfig}

__all__ = ["RECIPES", "Phase", "RecipeConfig"]
