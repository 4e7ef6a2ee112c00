"""Pages, figures and tables, made from results alone. Matplotlib loads only when one is written."""

import os
from collections.abc import Sequence
from pathlib import Path

from evoact.campaign.comparison import Comparison
from evoact.campaign.panel import Panel
from evoact.campaign.run import Run
from evoact.reports.analysis import Analysis, analysis_document
from evoact.reports.comparisons import comparison_document
from evoact.reports.document import Document
from evoact.reports.panels import panel_document

__all__ = ["REPORT", "Analysis", "Result", "document_of", "write_page", "write_report"]

REPORT = "report.html"

Result = Run | Panel | Comparison | Sequence[Analysis]


def document_of(result: Result) -> Document:
    if isinstance(result, Run):
        from evoact.reports.campaign import campaign_document  # brings networkx

        return campaign_document(result)
    if isinstance(result, Panel):
        return panel_document(result)
    if isinstance(result, Comparison):
        return comparison_document(result)
    return analysis_document(result)


def write_page(result: Result, path: str | os.PathLike[str], only: Sequence[str] = ()) -> Path:
    """Write the page (.html), its figures (.svg, .pdf, .png), a table (.csv, .tex) or a folder.

    `only` picks figures and tables by name. A file that evoact did not write is never replaced.
    """
    from evoact.reports.saving import save

    return save(document_of(result), path, only)


def write_report(run: Run, path: str | os.PathLike[str] | None = None) -> Path:
    return write_page(run, path or run.folder / REPORT)
