"""Formulas as torch modules, and the kernels that run them."""

from evoact.nn.activation import Activation

__all__ = ["Activation"]
