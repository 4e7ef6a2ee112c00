"""Run one job on a task, and turn whatever happens into an outcome."""

import math
import time
import traceback
from dataclasses import replace

import numpy as np

from evoact.errors import EvoactError
from evoact.tasks.trial import Ended, Job, Outcome, Task, Trial

OUT_OF_MEMORY = "Out of memory"
_LONGEST_MESSAGE = 8000


def run_job(task: Task, job: Job, device: str = "cpu") -> Outcome:
    trial = Trial(job, task, device)
    started = time.perf_counter()
    try:
        outcome = _scored(np.asarray(task.train(job.formula, trial), dtype=np.float64), job)
    except Ended as ended:
        outcome = Outcome(ended.status, work=ended.work)
    except EvoactError as error:
        outcome = Outcome("failed", message=str(error))
    except (Exception, SystemExit) as error:
        # By name, so that a task that needs no torch imports none.
        memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
        message = f"{OUT_OF_MEMORY}: {error}" if memory else traceback.format_exc()
        outcome = Outcome("failed", message=message[-_LONGEST_MESSAGE:])
    return replace(
        outcome,
        seconds=time.perf_counter() - started,
        curve=tuple(trial.curve),
        reads=tuple(sorted(trial.reads)),
        observed=trial.observed,
    )


def _scored(scores: np.ndarray, job: Job) -> Outcome:
    with np.errstate(all="ignore"):
        score = float(scores.mean())
        if not math.isfinite(score):
            return Outcome("diverged")
        keep = job.split == "test" and scores.size > 1
        return Outcome("ok", score, examples=scores.astype(np.float32).ravel() if keep else None)
