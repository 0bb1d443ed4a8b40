"""Helpers for reading the report's JSON document, which docs/comparing.md lists key by key."""

from __future__ import annotations

from typing import Any

Node = dict[str, Any]
"""An object of the document: the whole, a table, one of its `groups`, or one of a group's `versus`."""


def is_across(table: Node) -> bool:
    """Whether the table is an entry of `across_problems`, and not of `problems`."""
    return "problems" in table


def ranked(table: Node) -> list[Node]:
    """Its groups, the best first."""
    return sorted(table["groups"], key=lambda group: group["rank"])
