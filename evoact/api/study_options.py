"""The options of `tabulate` and `compare`. Nothing heavy is imported here."""

from pathlib import Path

from evoact.api.options import (
    MAX_BUDGET,
    SearchOptions,
    SeedOption,
    Several,
    SpaceOptions,
    TaskOptions,
    WorkerOptions,
    option,
)


class TabulateOptions(WorkerOptions, TaskOptions, SpaceOptions):
    seeds: int = option(3, "N", "Trainings of each function, on seeds 0, 1, ...", ge=1, le=1000)
    out: Path = option(Path("table.csv"), "TABLE.csv", "The table to write.")


class CompareOptions(WorkerOptions, SeedOption, TaskOptions, SpaceOptions):
    strategies: Several = option([], "A,B,C", "Default: all. random is always included.")
    repeats: int = option(10, "N", "Searches for each strategy.", ge=2, le=10_000)
    budget: int = option(100, "N", "Trainings for each search.", ge=1, le=MAX_BUDGET)
    random_budget: int | None = option(
        None, "N", "A larger budget for random alone.", ge=1, le=MAX_BUDGET
    )
    seeds: int = option(
        5, "N", "Fresh seeds to judge a pick on. A table holds one back.", ge=1, le=1000
    )
    start_from: Several = SearchOptions.model_fields["start_from"]  # type: ignore[assignment]
    window: int | None = SearchOptions.model_fields["window"]  # type: ignore[assignment]
    out: Path | None = option(None, "FOLDER", "Keep the journal and a report here.")
