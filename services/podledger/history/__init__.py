"""Replays logs of the past through the engine, and reports what happened."""
