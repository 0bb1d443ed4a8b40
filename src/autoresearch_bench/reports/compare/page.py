"""Renders a comparison as one HTML file, which needs no network and no script."""

from __future__ import annotations

from importlib import resources

import jinja2
from markupsafe import Markup

from autoresearch_bench.analysis.compare.report import Report
from autoresearch_bench.core import amounts, terminal
from autoresearch_bench.reports.compare import charts, tables
from autoresearch_bench.reports.wording import answer, notes, numbers


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: terminal.plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        counted=terminal.counted,
        whole=amounts.whole,
        score_format=numbers.score_format,
        page_charts=charts.page_charts,
        tables=tables,
        notes=notes,
        answer=answer,
        styles=charts.line_styles(report),
    )
    folder = resources.files("autoresearch_bench.reports.compare")
    template = environment.from_string((folder / "page.html.jinja").read_text("utf-8"))
    return template.render(report=report, style=Markup((folder / "page.css").read_text("utf-8")))
