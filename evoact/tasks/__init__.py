"""Tasks: data, child networks, the training loop, and users' functions and tables."""
