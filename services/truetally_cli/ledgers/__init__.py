"""Read ledger files of any known format, then total them or ship them."""
