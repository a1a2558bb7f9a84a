"""Config files as named entries, with their sweeps and overrides."""
