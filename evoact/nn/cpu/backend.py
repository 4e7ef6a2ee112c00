"""Bind the CPU's loops to tensors."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from evoact.formula import Formula
from evoact.nn.cpu import loops
from evoact.nn.cpu.arithmetic import arithmetic
from evoact.nn.cpu.jit import Target, host, supported
from evoact.nn.cpu.routine import routine, threads
from evoact.nn.cpu.strips import Variant
from evoact.nn.operands import Launch, Layout, Norm, Operands, Running

_GRAIN = 32_768  # the fewest elements that are worth a thread
_WIDE_FROM = 65_536  # elements
_WIDE_UP_TO = 200  # a formula's size


class CpuBackend:
    """A `Backend` for float32 and bfloat16."""

    def __init__(self, target: Target) -> None:
        self._target, self._lanes = target, target.lanes

    def measure(self, layout: Layout, x: Tensor, norm: Norm, running: Running) -> list[Launch]:
        variant, fields = self._walk(layout, x, slots=2)
        fields |= norm._asdict()
        fields |= {f"running_{name}": getattr(running, name) for name in ("mean", "variance")}
        fields["momentum"] = running.momentum
        return [
            routine(loops.moments, variant).bind(fields),
            routine(loops.statistics, self._target).bind(fields | {"parts": 1}),
        ]

    def forward(self, operands: Operands, y: Tensor) -> list[Launch]:
        key, fields = self._fields(operands, slots=0)
        return [routine(loops.forward, *key).bind(fields | {"y": y})]

    def backward(
        self, operands: Operands, g: Tensor, dz: Tensor, dx: Tensor, sums: Sequence[Tensor]
    ) -> list[Launch]:
        key, fields = self._fields(operands, slots=len(sums))
        fields |= {"g": g, "dz": dz, "dx": dx, "sums": sums}
        launches = [routine(loops.backward, *key).bind(fields)]
        if sums:
            launches.append(routine(loops.collect, self._target).bind(fields | {"parts": 1}))
        if operands.norm:
            launches.append(routine(loops.norm_backward, key[0]._replace(width=1)).bind(fields))
        return launches

    def _walk(
        self, layout: Layout, x: Tensor, slots: int, width: int = 1
    ) -> tuple[Variant, dict[str, Any]]:
        _, channels, inner = layout
        ragged = bool(channels % self._lanes if inner == 1 else inner % (self._lanes * width))
        parts = max(1, min(x.numel() // _GRAIN, threads()))
        fields = layout._asdict() | {"x": x, "parts": parts, "shares": parts, "slots": slots}
        fields["totals"] = (
            x.new_zeros(slots * parts * channels, dtype=torch.float64) if slots else 0
        )
        return Variant(self._target, x.dtype == torch.bfloat16, inner == 1, ragged, width), fields

    def _width(self, formula: Formula, layout: Layout) -> int:
        """How many registers to compute at once. With one, each operation waits for the last.

        More take longer to compile, which a small tensor or a long formula would not repay.
        """
        width, (outer, channels, inner) = 4 if self._lanes == 16 else 2, layout
        fits = outer % width == 0 if inner == 1 else inner >= width * self._lanes
        large = outer * channels * inner >= _WIDE_FROM
        return width if fits and large and formula.root.size <= _WIDE_UP_TO else 1

    def _fields(
        self, operands: Operands, slots: int
    ) -> tuple[tuple[Variant, bool, bool], dict[str, Any]]:
        formula, layout, x, parameters, norm, shortcut = operands
        width = self._width(formula, layout)
        variant, fields = self._walk(layout, x, slots, width)
        compiled = arithmetic(formula, self._target, width)
        # The launch holds `compiled`, so the cache cannot free code that is still to be run.
        fields |= {"compiled": compiled, "value": compiled.value, "slope": compiled.slope}
        fields |= {"parameters": parameters, "count": len(parameters), "shortcut": shortcut}
        if norm:
            fields |= norm._asdict()
        return (variant, norm is not None, shortcut is not None), fields


@cache
def cpu_backend() -> CpuBackend | None:
    return CpuBackend(host()) if supported() else None
