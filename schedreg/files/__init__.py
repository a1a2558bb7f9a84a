"""Config files, experiments and locks."""
