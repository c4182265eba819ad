"""Records, their history, and a damaged database."""
