"""An event-sourced controller for batch work on Kubernetes."""
