"""Runs other frameworks, and any other command, on the meter of our own samplers.

docs/frameworks.md is the manual. Start reading at searcher.py; adapters/ holds the presets.
"""

from autoresearch_bench.frameworks.command import Command, command_of

__all__ = ["Command", "command_of"]
