"""The files in a folder or an archive, listed in one way. Nothing is ever extracted by name."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from evoact.errors import InputError
from evoact.tasks.data.memory import require_memory

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")


@dataclass(frozen=True, slots=True)
class Member:
    parts: tuple[str, ...]
    read: Callable[[], bytes]

    def __str__(self) -> str:
        return "/".join(self.parts)


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVES)


def walk(folder: Path) -> Iterator[tuple[tuple[str, ...], str]]:
    """The parts and the path of each visible file. Links to folders are followed, but no cycle."""

    def below(path: str, parts: tuple[str, ...], above: set[str]) -> Iterator:
        if (real := os.path.realpath(path)) in above:
            return
        with os.scandir(path) as listing:
            entries = sorted((e for e in listing if _visible(e.name)), key=lambda e: e.name)
        for entry in entries:
            if entry.is_dir():
                yield from below(entry.path, (*parts, entry.name), above | {real})
            elif entry.is_file() or entry.is_symlink():
                yield (*parts, entry.name), entry.path

    return below(str(folder), (), set())


@contextmanager
def open_members(path: Path, scratch: Path) -> Iterator[list[Member]]:
    if path.is_dir():
        yield [Member(parts, partial(_read_file, file)) for parts, file in walk(path)]
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [info for info in archive.infolist() if not info.is_dir()]
            require_memory(max((info.file_size for info in files), default=0))
            yield _listed([(info.filename, partial(archive.read, info)) for info in files])
    else:
        with (scratch / "unpacked").open("w+b") as spool:
            yield _listed(_spool(path, spool, shutil.disk_usage(scratch).free // 2))


def _spool(path: Path, spool: IO[bytes], room: int) -> list[tuple[str, Callable[[], bytes]]]:
    """A compressed tar reads well only from start to end, so its files go to one plain file."""

    def read(start: int, size: int) -> bytes:
        if size > 2**26:
            require_memory(size)
        spool.seek(start)
        return spool.read(size)

    found: dict[str, Callable[[], bytes]] = {}
    with tarfile.open(path) as archive:
        for info in archive:
            if info.islnk() and info.linkname in found:
                found[info.name] = found[info.linkname]
            elif info.issym():
                raise InputError(f"{info.name} is a link. Unpack the archive, and give the folder.")
            elif info.isfile() and (content := archive.extractfile(info)):
                if spool.tell() + info.size > room:
                    raise InputError("unpacked, it would fill over half of the cache's free disk.")
                found[info.name] = partial(read, spool.tell(), info.size)
                shutil.copyfileobj(content, spool)
    return list(found.items())


def _listed(files: Sequence[tuple[str, Callable[[], bytes]]]) -> list[Member]:
    members = (
        Member(tuple(p for p in name.replace("\\", "/").split("/") if p not in ("", ".")), read)
        for name, read in files
    )
    return sorted((m for m in members if all(map(_visible, m.parts))), key=lambda m: m.parts)


def _read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in ("__macosx", "thumbs.db", "desktop.ini")
