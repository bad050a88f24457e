"""The entry points, and all that knows a command line."""
