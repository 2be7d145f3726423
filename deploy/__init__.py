"""What runs the service in production, and what watches it."""
