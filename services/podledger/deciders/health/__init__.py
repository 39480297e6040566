"""Tells a bad node from a bad workload."""
