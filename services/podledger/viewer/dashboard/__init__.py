"""The read-only pages on `--listen`."""
