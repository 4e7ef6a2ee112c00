"""A strategy computes on one thread: sums then round alike, and the workers keep their cores."""

import sys
from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[object]:
    return _pools("torch" in sys.modules, "scipy.linalg" in sys.modules).limit(limits=1)


@cache
def _pools(*imported: bool) -> ThreadpoolController:
    """Finding the pools takes milliseconds, so it is redone only after an import adds one."""
    return ThreadpoolController()
