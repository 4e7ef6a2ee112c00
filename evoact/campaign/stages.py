"""A campaign from its references, through the search, to a verdict."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from evoact.campaign.contest import Contest
from evoact.campaign.finalists import choose_finalists
from evoact.campaign.judging import Entry
from evoact.campaign.opening import open_task
from evoact.campaign.plan import Plan
from evoact.campaign.proposer import Proposer
from evoact.campaign.records import Record
from evoact.campaign.scheduler import Scheduler
from evoact.campaign.search import Search
from evoact.campaign.seeds import MAX_SEEDS, training_seed
from evoact.campaign.stopping import Stopper
from evoact.campaign.verdict import Verdict
from evoact.formula import parse
from evoact.grammar import Genome
from evoact.strategies import Strategy
from evoact.tasks.trial import Job, Replay, sign
from evoact.workers.slot import Parcel


def _reference_seeds(budget: int) -> int:
    return 3 if budget >= 100 else 1


@dataclass(frozen=True)
class Campaign:
    """`outsiders` are starting formulas outside the grammar. `sizes` override the plan."""

    scheduler: Scheduler
    parcel: Parcel
    seed: int
    baselines: Sequence[Entry]
    outsiders: Sequence[Entry] = ()
    sizes: Record = field(default_factory=dict)

    def plan(self, budget: float, reads: frozenset[str]) -> Plan:
        return replace(Plan.for_budget(budget), **self.sizes).for_task(reads)

    def references(self, seeds: int) -> frozenset[str]:
        """Start the references on the search's own seeds, and return what the task reads."""
        entries, task = [*self.baselines, *self.outsiders], self.parcel.task
        if isinstance(task, Replay):
            entries = [entry for entry in entries if task.holds(parse(entry.formula))]
            if not entries:
                return frozenset({"seed"})

        def orders(index: int) -> list[tuple[str, Job, Record]]:
            seed = training_seed(self.seed, "search", index)
            return [
                (f"reference/{place}/{index}", Job(entry.formula, seed), {"name": entry.name})
                for place, entry in enumerate(entries)
            ]

        reads = open_task(self.scheduler, self.parcel, orders(0))
        for index in range(1, min(seeds, self.max_trainings(reads))):
            for id, job, info in orders(index):
                self.scheduler.submit(id, self.parcel, job, info)
        return reads

    def reference_trainings(self, budget: int) -> int:
        return _reference_seeds(budget) * (len(self.baselines) + len(self.outsiders))

    def max_trainings(self, reads: frozenset[str]) -> int:
        """How many different scores one formula can get."""
        if isinstance(self.parcel.task, Replay):
            return self.parcel.task.recorded_seeds
        return MAX_SEEDS if "seed" in reads else 1

    def run(
        self,
        strategy: Strategy,
        starts: Sequence[Genome],
        budget: int,
        early_stopping: bool,
        verdict: bool,
        deadline: float | None,
    ) -> None:
        """Do whatever the journal shows to be left. `deadline` is on the monotonic clock."""
        journal, progress = self.scheduler.journal, self.scheduler.progress
        journal.note("finished", False)
        budget = journal.note("budget", budget)
        progress.ranks(self.parcel.task.metric, sign(self.parcel.task.direction))
        progress.stage("Search", budget + self.reference_trainings(budget))
        reads = self.references(_reference_seeds(budget))
        if verdict:
            progress.say(f"Then: {self.plan(budget, reads).describe(len(self.baselines))}.")
        search = Search(
            self.scheduler,
            self.parcel,
            Proposer(strategy, self.seed, self.max_trainings(reads), starts, self.parcel.task),
            self.seed,
            journal.history.header["window"],
            Stopper(sign(self.parcel.task.direction)) if early_stopping else None,
        )
        # A search that a time limit cut short stays so until the verdict that it began is in.
        unfinished = self._unfinished_round()
        frozen = verdict and unfinished is not None and budget <= unfinished["budget"]

        def out_of_time() -> bool:
            return frozen or self._out_of_time(search, reads, verdict, deadline)

        ended = search.run(budget, out_of_time)
        self.scheduler.wait_for_rest()
        if ended == "exhausted":
            progress.say("The search ended early: there is no new formula left to try.")
        elif ended == "time" and not frozen:
            progress.say("The search ended early, to keep to the time limit.")
        if verdict:
            self.conclude(self.plan(search.spent if ended == "time" else budget, reads), reads)
        journal.note("finished", True)

    def _out_of_time(
        self, search: Search, reads: frozenset[str], verdict: bool, deadline: float | None
    ) -> bool:
        if deadline is None or not search.trainings:
            return False
        recent = [*search.trainings[-50:], self.scheduler.recorded("reference/0/0")]
        times = [t.seconds for t in recent if t and t.status == "ok" and t.seconds]
        each = 1.25 * sum(times) / max(1, len(times))
        slots = max(1, self.scheduler.workers.slots)
        rounds = self.scheduler.unfinished / slots + 1
        if verdict:
            plan = self.plan(search.spent + self.scheduler.unfinished, reads)
            rounds += plan.rounds(len(self.baselines), slots)
        # A few seconds go to the report and the module.
        return time.monotonic() + rounds * each + 3 >= deadline

    def _rounds(self) -> list[Record]:
        return self.scheduler.journal.history.notes_under("contests/verdict")

    def _unfinished_round(self) -> Record | None:
        rounds, notes = self._rounds(), self.scheduler.journal.history.notes
        return rounds[-1] if rounds and f"verdicts/verdict/{len(rounds)}" not in notes else None

    def conclude(self, plan: Plan, reads: frozenset[str]) -> Verdict | None:
        """The verdict on the search so far. Only more search, or other seeds, get another."""
        journal = self.scheduler.journal
        trials, rounds = journal.history.under("search"), self._rounds()
        asked = self.sizes.get("seeds")
        same_search = bool(rounds) and rounds[-1]["trials"] == len(trials)
        resumed = same_search and (asked is None or rounds[-1]["plan"]["seeds"] == plan.seeds)
        prefix = f"verdict/{len(rounds) + (not resumed)}"
        opened = {"trials": len(trials), "budget": journal.history.notes["budget"]}
        opened = journal.decide(f"contests/{prefix}", lambda: opened | {"plan": asdict(plan)})
        plan = Plan(**opened["plan"])
        contest = Contest(self.scheduler, self.parcel, self.parcel.task.name, self.seed, prefix)
        # With the same search, these are the same jobs as before, and nothing is trained again.
        finalists = choose_finalists(
            self.scheduler, self.parcel, trials, self.baselines, plan, self.seed, prefix
        )
        if not finalists:
            self.scheduler.progress.say("No verdict: no formula but the baselines has a score.")
            return None
        entries = [*(Entry(formula, formula) for formula in finalists), *self.baselines]
        return contest.run(entries, plan, reads)
