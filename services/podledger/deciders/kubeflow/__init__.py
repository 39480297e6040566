"""The restart guard for Kubeflow's training jobs."""
