"""The files that a campaign leaves beside its journal."""

import sys

from evoact.api.run import Run
from evoact.campaign.panel import Panel
from evoact.errors import InputError
from evoact.exporters import export

MODULE, REPORT = "champion.py", "report.html"


def deliver(run: Run) -> Run:
    if run.champion is not None:
        try:
            export(run.champion, run.folder / MODULE, name="Champion", evidence=run.evidence)
        except InputError as kept:  # she has edited the module, and the run itself is complete
            print(kept, file=sys.stderr)
    return run


def deliver_page(panel: Panel) -> Panel:
    return panel
