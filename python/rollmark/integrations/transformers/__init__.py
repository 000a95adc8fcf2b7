"""Scoring and sampling for any causal model of transformers."""

from ._generate import generate
from ._score import score

__all__ = ["generate", "score"]
