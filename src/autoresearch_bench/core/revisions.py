"""Numbers the rules that results depend on, so that reports can name a release that changed one.

Raise a number with the change, and describe the change in docs/formats.md. What was stored without a number
had revision 1.
"""

CURRENT = {"metering": 3, "prompts": 3, "seeding": 3}
