"""What the server may see of the updates: docs/privacy.md."""
