"""Other people's tools, one a file."""
