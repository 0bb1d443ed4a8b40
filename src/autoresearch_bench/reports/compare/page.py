"""Renders a comparison as one HTML file, which needs no network and no script."""

import jinja2

from autoresearch_bench.analysis.compare import Report
from autoresearch_bench.core import amounts, terminal
from autoresearch_bench.reports.compare import charts, tables
from autoresearch_bench.reports.wording import answer, notes, numbers, threats


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: terminal.plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    modules = {"answer": answer, "charts": charts, "notes": notes, "numbers": numbers, "tables": tables}
    template = environment.get_template("page.html.jinja")
    return template.render(
        modules, threats=threats, report=report, counted=terminal.counted, whole=amounts.whole
    )
