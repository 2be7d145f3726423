"""Answer whether the rows on a client's disk are the rows that are stored."""
