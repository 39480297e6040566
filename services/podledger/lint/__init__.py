"""Warnings and advice for a Job's spec. Pure: objects in, findings out."""
