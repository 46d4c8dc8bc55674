"""Arrays and cubes as tables."""
