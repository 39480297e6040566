"""The modelled cluster: API server, scheduler, kubelets, controllers and people."""
