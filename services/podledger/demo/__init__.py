"""The whole product on a throwaway local control plane."""
