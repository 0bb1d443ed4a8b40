"""Which earlier revisions today's code can go on from."""

RESUMABLE_FROM = {"metering": 2, "prompts": 2, "seeding": 2}
"""The oldest revision of each rule whose journals replay. Seeding 3 changed only requests' seeds."""
