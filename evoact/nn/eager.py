"""A formula as ordinary torch operations: the reference, and the path that works everywhere."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch

from evoact.formula import Formula
from evoact.formula.torch_source import torch_source


@lru_cache(maxsize=256)
def eager_function(formula: Formula) -> Callable[..., torch.Tensor]:
    """`function(x, *parameters)`, from the same source that an export holds."""
    namespace: dict[str, Any] = {"torch": torch}
    exec(compile(torch_source(formula), "<evoact formula>", "exec"), namespace)
    return namespace["activation"]
