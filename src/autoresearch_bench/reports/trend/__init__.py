"""Renders the result of `trend` as text, JSON and a plot."""
