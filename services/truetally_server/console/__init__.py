"""The web console: pages over the API's own route functions."""
