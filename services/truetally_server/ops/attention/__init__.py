"""What needs attention now, in each team and over the fleet."""
