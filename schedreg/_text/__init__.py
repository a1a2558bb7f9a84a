"""How names and numbers are spelt, and YAML as data with line numbers."""
