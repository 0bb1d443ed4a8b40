"""Runs in the audited program's process. Each module is sent as text, and imports nothing of ours."""
