"""Pure decision logic, a folder a feature."""
