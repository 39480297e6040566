"""Compares what another controller did with a Job and what podledger would have done."""
