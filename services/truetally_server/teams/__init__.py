"""Teams, their terms, members and top-ups."""
