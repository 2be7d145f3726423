"""A row sent through the real ingest route and read back, to prove that metering works."""
