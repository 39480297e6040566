"""The commands that bring a managed Job and its pods into line with what was observed."""
