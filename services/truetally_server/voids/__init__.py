"""Taking rows out of the totals."""
