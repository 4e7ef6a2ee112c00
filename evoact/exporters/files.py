"""Write a file whole, and never over someone's own work.

Whatever evoact writes holds `STAMP` somewhere, in a comment or in metadata. On writing, its zeros
become a checksum of the file, so a later write can tell that nobody has edited it.
A CSV file has no place for a stamp, so the checksums of ours lie beside it, in a ledger.
"""

import os
import re
import zlib
from pathlib import Path

from evoact.errors import InputError

STAMP = "Written by evoact, checksum 00000000"

_BLANK = STAMP.encode()
_FILLED = re.compile(_BLANK[:-8] + rb"[0-9a-f]{8}")
_LARGEST = 1 << 28
_LEDGER = ".evoact-checksums"


def _checksum(data: bytes) -> bytes:
    # Git and editors change line ends without changing what a file says.
    return b"%08x" % zlib.crc32(data.replace(b"\r\n", b"\n"))


def _sealed(data: bytes) -> bytes:
    if data.startswith(b"\x89PNG"):
        return data  # its own checksums would break
    return data.replace(_BLANK, _BLANK[:-8] + _checksum(data), 1)


def _contents(path: Path) -> bytes | None:
    """Empty if nothing is there. None for a folder, or a file too large to be one of ours."""
    try:
        if not path.exists():
            return b""
        return path.read_bytes() if path.is_file() and path.stat().st_size < _LARGEST else None
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write here ({error.strerror}).")


def check_free(path: Path) -> None:
    """Raise `InputError` if writing to `path` would lose anything that evoact cannot make again."""
    data = _contents(path)
    if data == b"":
        return
    if data is None or not _FILLED.search(data):
        raise InputError(f"{path} exists, and evoact did not write it. Choose another name.")
    if _sealed(_FILLED.sub(_BLANK, data, 1)) != data:
        raise InputError(
            f"{path} was edited after evoact wrote it. Move it or choose another name."
        )


def write_file(path: Path, data: bytes) -> Path:
    """Write `data`, which holds `STAMP`, if `path` is free."""
    check_free(path)
    return _replace(path, _sealed(data))


def write_unstamped(path: Path, data: bytes) -> None:
    """Write `data`, which cannot hold `STAMP`, if `path` is free or the ledger knows it."""
    ledger = path.with_name(_LEDGER)
    ours = (_contents(ledger) or b"").split()
    present = _contents(path)
    if present is None or _checksum(present) not in ours:
        check_free(path)
    _replace(path, data)
    _replace(ledger, b"\n".join(dict.fromkeys([*ours, _checksum(data)])))


def _replace(path: Path, data: bytes) -> Path:
    """Put `data` at `path` in one step, so that no reader sees half of it."""
    target = path.resolve()  # a link keeps pointing at the file
    partial = target.with_name(f".evoact-{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None
    return path
