"""The report as one HTML file, which needs no network and no script."""

from __future__ import annotations

from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from autoresearch_bench.analysis.compare import restarts
from autoresearch_bench.analysis.compare.report import Node, ranked
from autoresearch_bench.core import terminal
from autoresearch_bench.reports.compare import tables as columns
from autoresearch_bench.reports.compare.charts import page_charts
from autoresearch_bench.reports.compare.line_styles import line_styles_of
from autoresearch_bench.reports.wording import answer as sentences, notes as wording


def render_page(document: Node) -> str:
    def charts(problem: Node) -> list[tuple[str, Markup]]:
        # matplotlib has escaped the text within.
        return [(caption, Markup(svg)) for caption, svg in page_charts(problem, document)]

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        counted=terminal.counted,
        grid_of=columns.grid_of,
        heading=columns.heading,
        meanings=columns.MEANINGS,
        ranked=ranked,
        restarts=restarts,
        say=wording,
        sentences=sentences,
        charts=charts,
        styles=line_styles_of(document),
    )
    folder = resources.files(__package__)
    template = environment.from_string((folder / "page.html.jinja").read_text("utf-8"))
    return template.render(report=document, style=Markup((folder / "page.css").read_text("utf-8")))


def _shown(value: Any) -> Any:
    return terminal.plain(value) if type(value) is str else value
