"""The way out: hands Jobs back to the stock controller, with nothing but a kubeconfig."""
