"""Config files, experiments and locks, and comparing them."""
