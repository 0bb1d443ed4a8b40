"""Every comparison of one report, judged together so that the report as a whole holds its level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.ranking import Table, add_answers
from autoresearch_bench.analysis.compare.settings import Selection, differences
from autoresearch_bench.stats import significance
from autoresearch_bench.stats.significance import LEVEL


class Verdicts:
    """Collects the tests first, since each verdict depends on how many there are."""

    def __init__(self, baseline: Selection) -> None:
        self._baseline = baseline
        self._tests: list[tuple[dict[str, Any], significance.Sizes]] = []

    def __len__(self) -> int:
        return len(self._tests)

    def versus(self, groups: Sequence[Group], baselines: Sequence[Group]) -> dict[str, Any]:
        """One group and its baseline on each problem. `conclude` fills in the verdict."""
        pairs = list(zip(groups, baselines, strict=True))
        strata = [(group.fitness, baseline.fitness) for group, baseline in pairs]
        differing = {
            key for group, baseline in pairs for key in differences(group.settings, baseline.settings)
        }
        revised = {
            rule
            for group, baseline in pairs
            for rule, numbers in group.revisions.items()
            if numbers != baseline.revisions[rule]
        }
        entries = [entry for group in groups for entry in group.entries]
        baseline_entries = [entry for baseline in baselines for entry in baseline.entries]
        record = {
            "baseline": baselines[0].label,
            "also_differs": [
                *sorted(key for key in differing if not self._is_intended(key, groups[0])),
                *sorted(f"revision.{rule}" for rule in revised),
            ],
            "unequal_resources": resources.unequal_resources(pairs),
            "finished_early": resources.early_ends(entries).total(),
            "from_checkpoint": resources.from_checkpoint(entries),
            "baseline_finished_early": resources.early_ends(baseline_entries).total(),
            "baseline_from_checkpoint": resources.from_checkpoint(baseline_entries),
            "starved": resources.starved([*entries, *baseline_entries]),
            "probability": significance.probability_of_improvement(strata),
            "interval": significance.improvement_interval(strata),
            "p_value": significance.p_value(strata),
            "stop": None,
        }
        self._tests.append((record, significance.sizes(strata)))
        return record

    def conclude(self, tables: Sequence[Table]) -> None:
        """Fills in the verdicts, and then the answers that rest on them."""
        self.decide()
        add_answers(tables)

    def decide(self) -> None:
        """Corrects for all the tests so far, and writes each one's verdict into its record."""
        tests = significance.correct([(record["p_value"], sizes) for record, sizes in self._tests])
        for (record, _), test in zip(self._tests, tests, strict=True):
            side = "better" if record["probability"] > 0.5 else "worse"
            record["p_adjusted"] = test.p_value
            record["verdict"] = side if test.p_value <= LEVEL else "not distinguishable"
            record["seeds_needed"] = test.seeds_needed

    def _is_intended(self, key: str, group: Group) -> bool:
        """A choice such as `prompt=terse` is no setting itself, and stands for those under it."""
        if key == "hash.prompt" and self._baseline.values.keys() & {"prompt", "prompt.template_file"}:
            return True
        return any(
            key == named or (named not in group.settings and key.startswith(f"{named}."))
            for named in self._baseline.values
        )
