"""Entry points and hooks: from a type's name to its class."""
