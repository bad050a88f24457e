"""The types that cross rooms, geometry and randomness."""
