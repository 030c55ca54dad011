"""TIME (Liu et al. 2021): a generator that attends to words, and a discriminator that captions."""

from polyad_train.models.time.config import AttentionPlan, TimeConfig
from polyad_train.models.time.model import Time

__all__ = ["AttentionPlan", "Time", "TimeConfig"]
