"""Carries out one run within its budget: it asks a searcher for trials, and meters and journals each one.

Start reading at run.py. core/protocols.py states what the engine expects of a model, an evaluator and a
searcher.
"""
