"""Records every run of a pod that is meant to finish, and what nodes were doing meanwhile."""
