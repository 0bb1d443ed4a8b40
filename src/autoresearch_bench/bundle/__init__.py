"""Packs a study for a reviewer, and scores its winners again. docs/publishing.md describes a bundle.

Start with `packer`, which writes one. `reader` opens one, and `verifier` scores its winners.
"""
