"""Runs a job's task in the confined fork. Each problem format has a module, listed in forkserver/job.py.

A runner returns an encoded output, or an `EvaluatorResult` for a score or a failure.
"""
