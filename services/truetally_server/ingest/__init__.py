"""The write path: from a request body to committed rows and totals."""
