"""The role that folds events into rows, commands and decisions."""
