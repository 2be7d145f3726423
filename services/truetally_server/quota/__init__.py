"""Where teams stand against their limits."""
