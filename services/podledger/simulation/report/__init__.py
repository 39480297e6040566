"""The result of a simulation, as a table, JSON or a page."""
