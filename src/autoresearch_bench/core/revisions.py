"""Numbers the rules that results depend on, so that reports can name a release that changed one.

Raise a number with the change, and describe the change in docs/formats.md. What was stored without a number
had revision 1.
"""

from __future__ import annotations

from collections.abc import Mapping

FIRST = {"metering": 1, "prompts": 1, "seeding": 1}
CURRENT = {"metering": 2, "prompts": 2, "seeding": 2}


def in_force(at_first_launch: Mapping[str, int]) -> dict[str, int]:
    """A sweep keeps its prompts and seeds, so it goes on to the same trials. The meter is always today's."""
    return {**FIRST, **at_first_launch, "metering": CURRENT["metering"]}
