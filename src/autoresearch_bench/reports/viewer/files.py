"""Writes the whole site as one HTML file, which needs no server.

A study's texts can be hundreds of megabytes. Each resource is a compressed block, which the browser keeps as
inert text until a page asks for it.
"""

import base64
import gzip
import json
from collections.abc import Iterator

from autoresearch_bench.reports.viewer import pages
from autoresearch_bench.reports.viewer.site import Site
from autoresearch_bench.reports.viewer.study import Study


def site_file(study: Study, first_trial: int | None = None) -> Iterator[str]:
    """Yields the file in pieces, so that one block is in memory at a time.

    It opens on the study, or on `first_trial` of its first run.
    """
    site = Site(study, is_file=True)
    blocks = ((json.dumps(key), _compress(site.get(key))) for key in site.resources())
    if first_trial is None:
        return pages.site_frame(blocks)
    start = pages.address(run=site.shown(next(iter(study.runs))), trial=first_trial)
    return pages.site_frame(blocks, start)


def _compress(value: object) -> str:
    """Encodes a value as gzipped JSON in base64, which HTML cannot take for markup."""
    data = json.dumps(value, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(data, compresslevel=3, mtime=0)).decode()
