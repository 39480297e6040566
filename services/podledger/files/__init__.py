"""The one place that reads people's files, however they were saved."""
