"""Reads the idea or plan that a model was asked to state with its program."""

import re
from textwrap import shorten

from autoresearch_bench import Proposal, Trial


def stated_intent(trial: Trial, label: str, width: int, default: str = "") -> str:
    """Returns what the reply states after `label:`, or else the prose before its code, cut to `width`."""
    assert isinstance(trial.proposal, Proposal), "only a proposal is answered with a program"
    if stated := re.findall(rf"\b{label}\**:[ *]*(\S.*)", trial.answer):
        # An edit may quote the parent's line beside the new one.
        old = "".join(parent.code for parent in trial.proposal.parents)
        return shorten(min(stated, key=lambda line: line in old), width)
    prose, fence, _ = trial.answer.partition("```")
    return shorten(prose, width) if fence and prose else default
