"""One run: settings to objects, its folder, resuming and provenance."""
