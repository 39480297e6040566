"""From records in any order to each cluster's events in the order in which they happened."""
