"""How many children share a GPU: one more, for as long as that fits and pays."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, cast

from evoact.tasks.trial import Outcome
from evoact.workers.pool import Pool
from evoact.workers.slot import Slot

_WORTHWHILE = 1.1


class GpuSlot(Slot, Protocol):
    def has_room(self) -> bool:
        """Whether the GPU's free memory would hold another process like this one."""


@dataclass
class _Level:
    """A GPU at its present number of children. `before` is the throughput with one fewer."""

    children: int = 1
    before: float = 0.0
    since: float = 0.0
    seconds: list[float] = field(default_factory=list)


class CrowdingPool(Pool):
    """Starts with a child on each GPU, and allows each up to `most`."""

    def __init__(
        self,
        devices: Sequence[str],
        make: Callable[[str], GpuSlot],
        most: int,
        timeout: float | None = None,
    ) -> None:
        self._make, self._most = make, most
        self._levels = {device: _Level() for device in devices}
        super().__init__(map(make, devices), timeout)

    def _keeps(self, slot: Slot, outcome: Outcome) -> bool:
        with self._changed:
            level = self._levels.get(slot.device)
            # A trial that began at the last level says nothing of this one.
            if (
                not level
                or outcome.status != "ok"
                or time.monotonic() - outcome.seconds < level.since
            ):
                return True
            level.seconds.append(outcome.seconds)
            if len(level.seconds) < 3 * level.children:
                return True
            del self._levels[slot.device]
            if self._sharing(slot.device) < level.children:  # memory has run out already
                return True
        throughput = level.children / statistics.median(level.seconds)
        if throughput < _WORTHWHILE * level.before:
            return not self._retire(slot)
        if level.children < self._most and cast(GpuSlot, slot).has_room():
            self._levels[slot.device] = _Level(level.children + 1, throughput, time.monotonic())
            self.add(self._make(slot.device))
        return True
