"""`evoact.tabulate`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoact.api.campaign_file import gather
from evoact.api.launch import launch
from evoact.api.preparation import search_task
from evoact.api.signature import takes
from evoact.api.study_options import TabulateOptions
from evoact.campaign.history import FILE, History
from evoact.campaign.tabulation import distinct_functions, finished_rows, train_all
from evoact.errors import InputError
from evoact.grammar import Grammar, load_grammar
from evoact.tasks.table import grammar_beside
from evoact.tasks.table_file import table_text
from evoact.tasks.trial import Direction
from evoact.workers.slot import Parcel

MAX_GENOMES = 1_000_000


@dataclass(frozen=True)
class Tabulated:
    """`missing` counts the functions that the table lacks because a training failed."""

    path: Path
    functions: int
    seeds: int
    diverged: int
    missing: int

    def __fspath__(self) -> str:
        return str(self.path)


@takes(TabulateOptions)
def tabulate(**options: Any) -> Tabulated:
    """Train every function of a grammar into a CSV file, or resume doing so.

    The result can be given as a task. Beside TABLE.csv go its grammar, and its journal in the
    folder TABLE.run, which only resumption needs.
    """
    chosen = gather(TabulateOptions, None, options).options
    path, seeds = chosen.out.expanduser(), range(chosen.seeds)
    folder = path.with_suffix(".run")
    if path.suffix.lower() != ".csv":
        raise InputError(f"A table's name ends in .csv. Did you mean '{path.with_suffix('.csv')}'?")
    grammar = load_grammar(chosen.grammar, chosen.units)
    if grammar.count() > MAX_GENOMES:
        raise InputError(
            f"{grammar.name} has {grammar.count():,} spellings, and a table takes up to"
            f" {MAX_GENOMES:,}. Pass --units 1, or a grammar with fewer operators."
        )
    _check_grammar_file(grammar_beside(path), grammar)
    if path.exists() and not (folder / FILE).exists():
        raise InputError(
            f"{path} exists, and {folder} holds no journal of it. Choose another name."
        )
    parcel = Parcel.of(search_task(chosen))
    direction = parcel.task.direction
    with launch(chosen, [parcel.task], folder) as scheduler:
        journal = scheduler.journal
        journal.begin("table", {"grammar": grammar.describe(), "task": parcel.identity})
        _check_unedited(path, journal.history, direction)
        formulas = list(distinct_functions(grammar))
        scheduler.progress.say(
            f"{len(formulas):,} functions of {grammar.name} on {parcel.task.name}, into {path}."
        )
        try:
            train_all(scheduler, parcel, formulas, seeds)
        finally:
            # Also after Ctrl-C, unless an earlier table, with fewer seeds, has more functions.
            rows = finished_rows(journal.history, seeds)
            if rows and (not path.exists() or len(rows) >= len(path.read_bytes().splitlines()) - 1):
                partial = folder / "table.partial"
                partial.write_text(table_text(rows, direction), encoding="utf-8", newline="")
                partial.replace(path)
                if not grammar_beside(path).exists():
                    grammar_beside(path).write_text(json.dumps(grammar.describe(), indent=2) + "\n")
    done = len(rows) // len(seeds)
    diverged = sum(score is None for _, _, score in rows)
    return Tabulated(path, done, len(seeds), diverged, len(formulas) - done)


def _check_grammar_file(path: Path, grammar: Grammar) -> None:
    if path.exists() and load_grammar(path).describe() != grammar.describe():
        raise InputError(f"{path} holds another grammar. Choose another name for the table.")


def _check_unedited(path: Path, history: History, direction: Direction) -> None:
    """The table is written anew from the journal, so it must hold nothing else."""
    if path.exists():
        ours = table_text(finished_rows(history), direction).encode().splitlines()
        if set(path.read_bytes().splitlines()) - set(ours):
            raise InputError(f"{path} was edited after evoact wrote it. Move it, and run again.")
