"""Files, follows and withdraws maintenance requests, with nothing but a kubeconfig."""
