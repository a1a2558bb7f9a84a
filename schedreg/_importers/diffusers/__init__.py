"""diffusers' configs, read with neither torch nor diffusers."""
