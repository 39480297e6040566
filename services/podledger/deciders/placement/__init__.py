"""Places pods and gangs on nodes."""
