"""The gradient of a narrow convolution's weights, from bfloat16 images with channels last.

oneDNN's takes half as long again as its forward pass, since it transposes both operands.
The dot instruction sums pairs of products. Pairing two images needs no transposing: they are
interleaved into scratch memory, which stays in the cache.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from evoact.nn.cpu.ir import Value
from evoact.nn.cpu.jit import Target
from evoact.nn.cpu.routine import Source, routine, threads

_LANES = 16
_MAX_WEIGHTS = 2**17  # their sums must stay in the cache too
_BAND_PIXELS = 128
_DOT = "@llvm.x86.avx512bf16.dpbf16ps.512"


class Tile(NamedTuple):
    """The sums that are held in registers: `outputs` channels by `vectors` of input channels."""

    outputs: int
    vectors: int


_TILES = Tile(8, 2), Tile(8, 3), Tile(12, 2), Tile(6, 3), Tile(16, 1), Tile(12, 1)


def tile_for(target: Target, weight: Tensor, batch: int) -> Tile | None:
    """The tile that wastes the fewest lanes, or None where oneDNN is the better choice."""
    outputs, inputs, kernel, _ = weight.shape
    suits = target.has("avx512bf16") and not target.has("amx-bf16") and kernel > 1
    if not suits or batch % 2 or inputs < _LANES or weight.numel() > _MAX_WEIGHTS:
        return None
    fitting = (tile for tile in _TILES if outputs % tile.outputs == 0)
    return min(fitting, key=lambda tile: -inputs % (tile.vectors * _LANES), default=None)


def weight_gradient(
    target: Target, tile: Tile, x: Tensor, g: Tensor, kernel: int, stride: int
) -> Tensor:
    """In float32, for a square kernel and a padding of half its size. `g` is the result's."""
    x, g = (tensor.permute(0, 2, 3, 1).contiguous() for tensor in (x, g))
    parts = min(threads(), len(x) // 2)
    sums = torch.zeros(parts, g.size(3), kernel, kernel, x.size(3), dtype=torch.float32)
    fields = {"parts": parts, "pairs": len(x) // 2, "kernel": kernel, "stride": stride}
    fields["band"] = max(1, _BAND_PIXELS // g.size(2))
    tensors = {"x": x, "g": g, "sums": sums}
    for name, images in (("x", x), ("g", g)):
        sizes = f"{name}_rows", f"{name}_columns", f"{name}_channels"
        fields |= zip(sizes, images.shape[1:], strict=True)
        # A tile may read past the last channel, into lanes that it does not store.
        slack = tile.vectors * _LANES
        tensors[f"{name}_pairs"] = torch.empty(
            parts * images[0].numel() + slack, dtype=torch.float32
        )
    routine(_WeightGradient, target, tile).bind(fields | tensors)()
    return (sums.sum(0) if parts > 1 else sums[0]).permute(0, 3, 1, 2)


class _Image:
    """One part's scratch memory for a tensor. Each 32 bits hold a value from two images."""

    def __init__(self, code: Source, name: str) -> None:
        self._code, self._tensor = code, code.field(name)
        self.rows, self.columns, self.channels = (
            code.field(f"{name}_{size}", "i64") for size in ("rows", "columns", "channels")
        )
        self._size = self.rows * self.columns * self.channels
        self._pairs = code.field(f"{name}_pairs").at(code.part * self._size, "i32").pointer

    def interleave(self, pair: Value) -> None:
        with self._code.loop(0, self._size, _LANES) as index:
            mask = self._code.first(self._size - index, _LANES)
            low, high = (
                self._tensor.at((pair * 2 + side) * self._size + index, "i16", _LANES)
                .load(mask)
                .cast("zext", "i32")
                for side in (0, 1)
            )
            self._pairs.at(index, "i32", _LANES).store(high.op("shl", 16).op("or", low), mask)

    def at(self, row: Value, column: Value, channel: Value) -> Value:
        return self._pairs.at(
            (row * self.columns + column) * self.channels + channel, "i32"
        ).pointer


class _WeightGradient(Source):
    def __init__(self, target: Target, tile: Tile) -> None:
        super().__init__(target)
        self._tile = tile
        self._x, self._g = x, g = _Image(self, "x"), _Image(self, "g")
        self._kernel, self._stride, band, pairs, parts = (
            self.field(name, "i64") for name in ("kernel", "stride", "band", "pairs", "parts")
        )
        with self.loop(self.part, pairs, parts) as pair:
            x.interleave(pair)
            g.interleave(pair)
            with (
                self.loop(0, g.rows, band) as top,
                self.loop(0, self._kernel) as down,
                self.loop(0, self._kernel) as across,
            ):
                first, last = self._inside(down, x.rows, g.rows)
                rows = first.at_least(top), last.at_most(top + band)
                columns = self._inside(across, x.columns, g.columns)
                with (
                    self.loop(0, x.channels, tile.vectors * _LANES) as source,
                    self.loop(0, g.channels, tile.outputs) as output,
                ):
                    self._add((down, across), rows, columns, source, output)

    def _input(self, place: Value, tap: Value) -> Value:
        return place * self._stride + tap - self._kernel / 2

    def _inside(self, tap: Value, inputs: Value, outputs: Value) -> tuple[Value, Value]:
        """The range of outputs, along one axis, for which this tap does not lie in the padding."""
        start = self._kernel / 2 - tap + self._stride - 1
        first, last = ((start + size).at_least(0) / self._stride for size in (0, inputs))
        return first, last.at_most(outputs)

    def _add(
        self,
        tap: tuple[Value, Value],
        rows: tuple[Value, Value],
        columns: tuple[Value, Value],
        source: Value,
        output: Value,
    ) -> None:
        """Add one band of pixels to one tile of one tap's sums."""
        x, g, kernel = self._x, self._g, self._kernel
        lanes = range(0, self._tile.vectors * _LANES, _LANES)
        zero = self.number(0, "float", _LANES)
        tile = [[self.variable(zero) for _ in lanes] for _ in range(self._tile.outputs)]
        with self.loop(*rows) as row:
            xs = x.at(self._input(row, tap[0]), self._input(self.number(0), tap[1]), source)
            gs, step = g.at(row, self.number(0), output), x.channels * self._stride
            with self.loop(*columns) as column:
                pixel, factors = xs.at(column * step, "i32"), gs.at(column * g.channels, "i32")
                vectors = [pixel.pointer.at(lane, "i32", _LANES).load() for lane in lanes]
                for index, sums in enumerate(tile):
                    factor = factors.pointer.at(index, "i32").load().spread(_LANES)
                    for total, vector in zip(sums, vectors, strict=True):
                        total.store(self._dot(total.load(), vector, factor))
        masks = [self.first(x.channels - source - lane, _LANES) for lane in lanes]
        for index, sums in enumerate(tile):
            unit = self.part * g.channels + output + index
            start = ((unit * kernel + tap[0]) * kernel + tap[1]) * x.channels + source
            for total, lane, mask in zip(sums, lanes, masks, strict=True):
                self.field("sums").at(start + lane, "float", _LANES).add(total.load(), mask)

    def _dot(self, total: Value, *pairs: Value) -> Value:
        halves = [self.emit("bfloat", 32, f"bitcast {pair} to <32 x bfloat>") for pair in pairs]
        return self.call("float", _LANES, _DOT, total, *halves)
