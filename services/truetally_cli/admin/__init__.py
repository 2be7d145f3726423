"""What the admin commands share."""
