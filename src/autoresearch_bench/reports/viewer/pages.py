"""Renders the templates: the parts of a comparison, the site's frame, and the report of `compare --html`."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from urllib.parse import urlencode

import jinja2

from autoresearch_bench.analysis.compare import Report
from autoresearch_bench.core import counted, plain, whole
from autoresearch_bench.reports.compare import charts, line_styles, tables
from autoresearch_bench.reports.viewer.highlight import program_files
from autoresearch_bench.reports.viewer.trial import readable
from autoresearch_bench.reports.wording import answer, notes, numbers, threats

_SCRIPTS = "dom address data code tree chart study run trial conversation pair main"
"""They are joined to one module, so that a file can hold them."""


def address(**fields: object) -> str:
    """Writes an address that `page/address.js` reads."""
    return "#" + urlencode(fields, safe="/")


def report_page(report: Report) -> str:
    """Renders the comparison alone, as one page without a script."""
    return render("report", report, problems=report.problems, styles=line_styles(report))


def render(
    template: str, report: Report, *, is_site: bool = False, is_shared: bool = True, **more: object
) -> str:
    """Renders a part of the comparison. In the site it leads to the runs, and otherwise it quotes them."""
    qualifications = threats.qualifications_to_share if is_shared else threats.qualifications
    return _template(template).render(report=report, is_site=is_site, qualifications=qualifications, **more)


def site_frame(blocks: Iterable[tuple[str, str]] | None = None, start: str = "") -> Iterator[str]:
    """Yields the page that runs the scripts. A file's has the resources as `blocks`, and opens at `start`."""
    policy = content_policy(is_served=blocks is None)
    return _template("site").generate(blocks=blocks, start=start, script=_script(), policy=policy)


def content_policy(*, is_served: bool) -> str:
    """Lets the site run its own script, and ask only its own server."""
    script = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'; img-src data:; "
        f"base-uri 'none'; form-action 'none'; connect-src '{'self' if is_served else 'none'}'"
    )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "page" / name).read_text("utf-8")


@cache
def _script() -> str:
    return "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())


def _template(name: str) -> jinja2.Template:
    return _environment().get_template(f"{name}.html.jinja")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        answer=answer, charts=charts, notes=notes, numbers=numbers, tables=tables, asset=_asset
    )
    environment.globals.update(
        address=address, counted=counted, program_files=program_files, readable=readable, whole=whole
    )
    return environment
