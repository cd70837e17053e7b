"""What the nodes learn: the risk, its minimiser, and the curvature and noise around it."""
