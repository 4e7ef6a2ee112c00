"""A short, stable name for settings and other JSON values."""

import hashlib
import json
from typing import Any


def digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
