"""Strategies: each proposes genomes and learns from their results, through one interface."""

from evoact.strategies.registry import STRATEGIES, make_strategy
from evoact.strategies.strategy import Proposal, Result, Strategy, Turn

__all__ = ["STRATEGIES", "Proposal", "Result", "Strategy", "Turn", "make_strategy"]
