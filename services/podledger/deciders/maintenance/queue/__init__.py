"""Which waiting request starts next, and why the others do not."""
