"""Walk a tensor in strips: short runs of vectors in which each lane stays with one channel.

When channels come last, a strip goes down the rows and its lanes are neighbouring channels.
Otherwise it goes along one channel. Either way, what belongs to a channel is loaded once for a
strip, and a strip's float32 sums are short enough to be exact before they join float64 totals.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from evoact.nn.cpu.ir import Value
from evoact.nn.cpu.jit import Target
from evoact.nn.cpu.routine import Source

_LENGTH = 64


class Variant(NamedTuple):
    """What a loop is compiled for. `ragged` means that some vectors are not full."""

    target: Target
    bfloat: bool
    channels_last: bool
    ragged: bool


class Strips(Source):
    """A routine on tensors of one layout. Its methods refer to the current strip and vector."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(variant.target)
        self.variant, self.lanes = variant, variant.target.lanes
        self.outer, self.channels, self.inner, self._parts = (
            self.field(name, "i64") for name in ("outer", "channels", "inner", "parts")
        )
        self.mask: Value | None = None

    @contextmanager
    def strips(self) -> Iterator[None]:
        lanes, channels, inner = self.lanes, self.channels, self.inner
        if self.variant.channels_last:
            # Many long rows at once would defeat the cache and its prefetcher.
            rows = self.number(_LENGTH).unless(channels > 128, 16)
            self._ahead = (rows * channels).unless(channels > 512, 128)
            across, down = _ceiling(channels, lanes), _ceiling(self.outer, rows)
        else:
            across, down = _ceiling(inner, _LENGTH * lanes), self.outer * channels
        share = _ceiling(across * down, self._parts)
        first = share * self.part
        with self.loop(first, (first + share).at_most(across * down)) as strip:
            row = strip / across
            column = strip - row * across
            if self.variant.channels_last:
                self._channel = column * lanes
                start = row * rows * channels + self._channel
                stop = ((row + 1) * rows).at_most(self.outer) * channels
                self._range = start, stop, channels
                self._mask(channels - self._channel)
            else:
                self._channel = row.op("urem", channels)
                start = row * inner + column * (_LENGTH * lanes)
                stop = (start + _LENGTH * lanes).at_most((row + 1) * inner)
                self._range = start, stop, self.number(lanes)
            yield

    @contextmanager
    def vectors(self) -> Iterator[None]:
        with self.loop(*self._range) as self._offset:
            if not self.variant.channels_last:
                self._mask(self._range[1] - self._offset)
            yield

    def _mask(self, count: Value) -> None:
        self.mask = self.first(count, self.lanes) if self.variant.ragged else None

    def vector(self, value: float, kind: str = "float") -> Value:
        return self.number(value, kind, self.lanes)

    def live(self, value: Value) -> Value:
        """The value, with zero in the lanes past the tensor's edge."""
        return value if self.mask is None else value.like(0).unless(self.mask, value)

    def _fetch(self, tensor: Value) -> None:
        """Ask for what the next strips will need. The processor cannot guess a walk down rows."""
        if self.variant.channels_last:
            ahead = tensor.at(self._offset + self._ahead, "i16" if self.variant.bfloat else "float")
            hints = (self.number(hint, "i32") for hint in (0, 2, 1))  # to read, near, data
            self.call("void", 0, "@llvm.prefetch.p0", ahead.pointer, *hints)

    def read(self, tensor: Value) -> Value:
        self._fetch(tensor)
        if not self.variant.bfloat:
            return tensor.at(self._offset, "float", self.lanes).load(self.mask)
        bits = tensor.at(self._offset, "i16", self.lanes).load(self.mask)
        return bits.cast("zext", "i32").op("shl", 16).cast("bitcast", "float")

    def write(self, tensor: Value, value: Value) -> None:
        self._fetch(tensor)
        if self.variant.bfloat:
            value = self._bfloat(value)
        tensor.at(self._offset, value.kind, self.lanes).store(value, self.mask)

    def _bfloat(self, value: Value) -> Value:
        if self.target.has("avx512bf16"):
            return value.cast("fptrunc", "bfloat").cast("bitcast", "i16")
        bits = value.cast("bitcast", "i32")
        rounded = (bits + bits.op("lshr", 16).op("and", 1) + 0x7FFF).op("lshr", 16)  # ties to even
        return rounded.unless(value.op("fcmp uno", value, "i1"), 0x7FC0).cast("trunc", "i16")

    def per_channel(self, values: Value) -> Value:
        if self.variant.channels_last:
            return values.at(self._channel, "float", self.lanes).load(self.mask)
        return values.at(self._channel, "float").load().spread(self.lanes)

    def add_to_total(self, slot: Value | int, sums: Value) -> None:
        """Add a strip's sums to the field `totals`, which is (slots, parts, channels)."""
        if sums.kind == "float":
            sums = sums.cast("fpext", "double")
        index = (self._parts * slot + self.part) * self.channels + self._channel
        if self.variant.channels_last:
            self.field("totals").at(index, "double", self.lanes).add(sums, self.mask)
        else:
            self.field("totals").at(index, "double").add(sums.total())


def take_total(code: Source, slot: Value | int, channel: Value) -> Value:
    """One channel's total over all parts. It leaves zeros, ready for the next launch."""
    parts, channels = code.field("shares", "i64"), code.field("channels", "i64")
    zero = code.number(0, "double")
    total = code.variable(zero)
    with code.loop(0, parts) as part:
        place = code.field("totals").at((parts * slot + part) * channels + channel, "double")
        total.add(place.load())
        place.store(zero)
    return total.load()


def _ceiling(count: Value, size: Value | int) -> Value:
    return (count + size - 1) / size
