"""The object that `compare_runs` returns: a report, and the forms that it can take."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autoresearch_bench.analysis.compare import Report
from autoresearch_bench.core import BenchError
from autoresearch_bench.reports.compare.latex import render_latex
from autoresearch_bench.reports.compare.notebook import render_notebook
from autoresearch_bench.reports.compare.spreadsheet import render_csv
from autoresearch_bench.reports.compare.text import render_text
from autoresearch_bench.reports.document import report_document
from autoresearch_bench.reports.texts import map_texts
from autoresearch_bench.store import Redactor

FIGURE_FORMATS = ("pdf", "svg", "png")


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. It prints as the terminal's report, and a notebook shows its table."""

    report: Report
    settings: Sequence[dict[str, Any]] = ()
    """Those of its runs. The files that are made to share leave out their paths and hosts."""

    def __repr__(self) -> str:
        return render_text(self.report)

    def _repr_html_(self) -> str:
        return render_notebook(self.report)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The JSON as a dict. docs/comparing.md lists its keys."""
        return report_document(self.report)

    def to_json(self) -> str:
        return json.dumps(self.document, indent=1, allow_nan=False) + "\n"

    def to_csv(self) -> str:
        return render_csv(self._to_share)

    def to_html(self) -> str:
        from autoresearch_bench.reports.viewer.pages import report_page  # It imports matplotlib.

        return report_page(self._to_share)

    def to_latex(self) -> str:
        return render_latex(self._to_share)

    def to_figure(self, file_format: str = "pdf") -> bytes:
        """Draws the figure for a paper, and returns the bytes of a `pdf`, `svg` or `png` file."""
        from autoresearch_bench.reports.compare.figure import PaperFigure

        if file_format not in FIGURE_FORMATS:
            raise BenchError(f"A figure can be pdf, svg or png, and not `{file_format}`.")
        if not self.report.problems:
            raise BenchError("No run could be compared, so there is no figure to draw.")
        return PaperFigure(self._to_share).save(file_format)

    @cached_property
    def _to_share(self) -> Report:
        """The report without private names. Once it is rendered, escapes and line breaks disguise them."""
        return map_texts(self.report, Redactor.for_runs(self.settings).texts)
