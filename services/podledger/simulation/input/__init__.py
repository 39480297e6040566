"""What a simulation is given: the scenario, and the dumps and traces that it names."""
