"""Other tools' files, a module to a format."""
