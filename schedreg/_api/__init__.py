"""What `import schedreg` offers, on top of all the rest."""
