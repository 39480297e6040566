"""The Job controller.

`observe/` works out counts, backoff and verdicts for every Job, from its pods alone. `act/` issues
commands, only for Jobs that we manage and never when read-only. The modules here hold what both
halves know.
"""
