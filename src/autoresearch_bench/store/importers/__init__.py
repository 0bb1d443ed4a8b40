"""Reads the results of other tools as a `RunResult`, with one module for each tool."""
