"""How values flow through one forward pass: enough to tell a hidden activation from the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

_PRODUCTS = {"linear", "bilinear", "matmul", "mm", "bmm", "addmm", "baddbmm", "einsum", "embedding"}
_CHANNELS_FIRST = {"batch_norm", "group_norm", "instance_norm"}
_MERGING = {"reshape", "view", "flatten"}
_MULTIPLYING = {"mul", "multiply", "addcmul", "lerp"}
_ARITHMETIC = {*_MULTIPLYING, "add", "sub", "div", "truediv", "pow", "neg", "activation"}


@dataclass(eq=False)
class Value:
    """One tensor, at one moment. The last four fields are known once the flow is closed."""

    parents: Sequence[Value] = ()
    from_data: bool = True
    from_weights: bool = False
    layer: bool = False  # made by a matrix product, a convolution or the like
    product: bool = False  # of two tensors that both vary with the data
    axis: int | None = None  # of the channels
    source: str = ""  # the module of the latest layer
    origin: Value | None = None  # the value that this is an elementwise function of
    used: bool = False
    feeds_layer: bool = False
    feeds_layer_ungated: bool = False  # along some path with no `product` on it
    gates_itself: bool = False  # multiplied by a function of its own origin, as in x * sigmoid(x)


def tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors(item)


class Flow:
    """A graph of values. It keeps no tensor alive."""

    def __init__(self) -> None:
        self._current = WeakIdKeyDictionary()
        self._order: list[Value] = []

    def of(self, tensor: Tensor) -> Value:
        if tensor not in self._current:
            weight = isinstance(tensor, nn.Parameter)
            self._current[tensor] = Value(from_data=not weight, from_weights=weight)
        return self._current[tensor]

    def record(self, op: str, inputs: Sequence[Tensor], output: Tensor, module: str) -> Value:
        """Note that `op`, called inside `module`, made or changed `output`."""
        op = op.strip("_")
        op = op[1:] if op[1:] in _ARITHMETIC and op[0] in "ri" else op  # __rmul__, __imul__
        parents = [self.of(tensor) for tensor in inputs]
        data = [(t, value) for t, value in zip(inputs, parents, strict=True) if value.from_data]
        matrix = any(not v.from_data and t.dim() > 1 for t, v in zip(inputs, parents, strict=True))
        layer = op in _PRODUCTS or bool(data and matrix and op not in _ARITHMETIC)
        origins = {value.origin or value for _, value in data}
        made = Value(
            parents,
            from_data=bool(data) or layer or not parents,
            from_weights=any(value.from_weights for value in parents),
            layer=layer,
            product=op in _MULTIPLYING and sum(t.numel() > 1 for t, _ in data) > 1,
            axis=_axis(op, [(t, value.axis) for t, value in data], output),
            source=module if layer else next((v.source for _, v in data if v.source), ""),
            origin=origins.pop() if op in _ARITHMETIC and len(origins) == 1 else None,
        )
        self._current[output] = made
        self._order.append(made)
        return made

    def written(self, tensor: Tensor, result: Value) -> list[Value]:
        """Note that `result` was also written into `tensor`. Returns what then holds it."""
        holders = []
        for target in (tensor, tensor._base):
            if target is not None:
                before = self.of(target)
                holder = Value([result] if target is tensor else [result, before])
                holder.from_weights, holder.axis = result.from_weights, before.axis
                self._current[target] = holder
                holders.append(holder)
        self._order += holders
        return holders

    def close(self, output: Any) -> None:
        """From the model's output backwards, mark what each value goes on to."""
        for tensor in tensors(output):
            self.of(tensor).used = True
        for value in reversed(self._order):
            ungated = value.layer or (value.feeds_layer_ungated and not value.product)
            own = value.origin is not None and (value.product or value.gates_itself)
            for parent in value.parents:
                parent.used = True
                parent.feeds_layer |= value.layer or value.feeds_layer
                parent.feeds_layer_ungated |= ungated
                parent.gates_itself |= own and parent.origin is value.origin


def _axis(op: str, data: Sequence[tuple[Tensor, int | None]], output: Tensor) -> int | None:
    """Where the channels of `output` lie. Sizes alone cannot tell, since two axes may be equal."""
    last = output.dim() - 1
    if op.startswith("conv") and op[-2:] in ("1d", "2d", "3d"):
        return last - int(op[-2])
    if op in _CHANNELS_FIRST or last == 1:
        return 1
    if op == "einsum":
        return None
    if op in _PRODUCTS or op.startswith(("lstm", "gru", "rnn", "multi_head")):
        return last
    for tensor, axis in data:
        if axis is None or not 0 <= axis < tensor.dim():
            continue
        fitting = [i for i, size in enumerate(output.shape) if size == tensor.shape[axis]]
        if output._base is not None and not output.is_nested:  # a view, perhaps transposed
            strided = [i for i in range(last + 1) if output.stride(i) == tensor.stride(axis)]
            if found := [i for i in strided if i in fitting] or (
                output.dim() == tensor.dim() and strided
            ):
                return found[0]
        if output.dim() == tensor.dim():
            return axis
        if len(fitting) == 1:
            return fitting[0]
        if op in _MERGING and axis == tensor.dim() - 1:  # attention heads, put side by side
            return last
    return last if op in ("layer_norm", "rms_norm") else None
