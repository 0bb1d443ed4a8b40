"""Writes runs to disk and reads them back. docs/formats.md describes the files.

Start with `journal`, the record of one run. `results` derives everything else from it, and `discovery` finds
the runs under a folder. `migrations` reads earlier formats, and `importers` the results of other tools.
"""
