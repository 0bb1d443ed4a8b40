"""How each strategy is drawn. It keeps its colour and its dashes on every problem."""

from __future__ import annotations

from dataclasses import dataclass

from autoresearch_bench.analysis.compare.report import Node

# Of middling lightness, so that they show on white and on a dark page.
_COLOURS = ("#2f7fe0", "#e07b00", "#12a37c", "#cc4fa3", "#8667e0", "#dc4c3a", "#1aa3c4", "#9c8b1c")
_BASELINE_COLOUR = "#7d8794"
# Seven against eight colours, so that no two of 56 are alike, and neighbours differ in print as well.
_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (8, 2), (3, 3), (3, 1, 1, 1, 1, 1))


@dataclass(frozen=True)
class LineStyle:
    colour: str
    dashes: tuple[float, ...]

    @property
    def linestyle(self) -> tuple[float, tuple[float, ...]]:
        return 0, self.dashes


def line_styles_of(document: Node) -> dict[str, LineStyle]:
    groups = [group for problem in document["problems"] for group in problem["groups"]]
    baselines = sorted({group["label"] for group in groups if group["is_baseline"]})
    others = sorted({group["label"] for group in groups} - set(baselines))
    styles = {
        label: LineStyle(_BASELINE_COLOUR, _DASHES[n % len(_DASHES)]) for n, label in enumerate(baselines)
    }
    for n, label in enumerate(others):
        styles[label] = LineStyle(_COLOURS[n % len(_COLOURS)], _DASHES[(n + 1) % len(_DASHES)])
    return styles
