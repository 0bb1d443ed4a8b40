"""The typed settings of a run, and the reading of users' text, YAML and JSON files.

Start reading at `settings.py`. `validation.py` turns what is wrong with a setting into one plain message.
"""
