"""A journal's contents, replayed from its lines."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evoact.campaign.records import FORMAT, Record, Training, read_end, read_start
from evoact.errors import InputError

FILE = "journal.jsonl"


@dataclass
class History:
    """`header` is the first line, `trainings` are by id, and a note replaces one of its name."""

    header: Record = field(default_factory=dict)
    trainings: dict[str, Training] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    def under(self, prefix: str) -> list[Training]:
        """The finished trainings whose ids lie under `prefix`, in the order of their starts."""
        prefix += "/"
        return [t for id, t in self.trainings.items() if id.startswith(prefix) and t.outcome]

    def notes_under(self, prefix: str) -> list[Any]:
        return [note for name, note in self.notes.items() if name.startswith(f"{prefix}/")]


def read_history(path: Path) -> tuple[History, int]:
    """The history, and how many bytes of the file it came from: a torn last line is left out."""
    history, size = History(), 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                if line.strip():
                    _apply(history, json.loads(line), path)
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError, zlib.error):
                if not line.endswith(b"\n") and (history.header or _begins_header(line)):
                    break
                raise InputError(
                    f"{path}:{number}: this line of the journal is damaged, and nothing was"
                    " changed. Restore the file from a copy, or keep only the lines above it."
                ) from None
            size += len(line)
    return history, size


def _begins_header(line: bytes) -> bool:
    return b'{"kind":"header"'.startswith(line[:16])


def _apply(history: History, record: Record, path: Path) -> None:
    kind = record["kind"]
    if not history.header:
        if record["format"] > FORMAT:
            raise InputError(
                f"{path} has format {record['format']}, and this evoact reads up to {FORMAT}."
                " Upgrade evoact to open it."
            )
        history.header = {key: record[key] for key in ("holds", "identity")} | record
    elif kind == "start" and record["id"] not in history.trainings:
        history.trainings[record["id"]] = read_start(record)
    elif kind == "end":
        history.trainings[record["id"]].outcome = read_end(record)
    elif kind == "note":
        history.notes[record["name"]] = record["value"]
    else:
        raise ValueError(kind)
