"""Extracts a program from a model's reply: a code block, bare code, or edits. Start with extraction.py."""
