"""A team's API keys."""
