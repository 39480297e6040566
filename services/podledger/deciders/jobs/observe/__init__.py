"""What has happened to a Job, and what follows from it. Nothing here issues a command."""
