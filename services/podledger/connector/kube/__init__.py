"""A thin client for the Kubernetes API: credentials, requests, lists, watches and the time."""
