"""Compare ledger files with the server, ship what it lacks, and explain the rest."""
