"""Reports what lint found in live Jobs."""
