"""Sphinx's settings for `make docs`. The sources are the repository's root, so links are as on GitHub."""

from sphinx.application import Sphinx

CONTENTS = {
    "Start": ["docs/tutorial", "docs/concepts"],
    "Guides": [
        "docs/models",
        "docs/samplers",
        "docs/writing-samplers",
        "docs/frameworks",
        "docs/problems",
        "docs/suites",
        "docs/sandbox",
        "docs/comparing",
        "docs/results",
        "docs/trends",
        "docs/scale",
    ],
    "References": ["docs/commands", "docs/settings", "docs/spec", "docs/python", "docs/formats"],
    "Project": ["CHANGELOG", "CONTRIBUTING", "docs/architecture"],
}

project = html_title = "autoresearch-bench"
extensions = ["myst_parser"]
root_doc = "README"
include_patterns = ["*.md", "docs", "docs/*.md"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # It would turn the hyphens of a flag into a dash.

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # A page that is opened as a file cannot fetch the others.


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """Appends the sidebar's entries to the home page. In README.md itself, GitHub would show them as code."""
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
