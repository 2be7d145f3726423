"""Plans: what a team's quota counts and allows."""
