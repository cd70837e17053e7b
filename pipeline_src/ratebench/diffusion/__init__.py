"""Learning over networks: problems, strategies, the simulator and its theory."""
