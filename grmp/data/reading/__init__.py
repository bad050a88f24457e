"""Files to tables of strings."""
