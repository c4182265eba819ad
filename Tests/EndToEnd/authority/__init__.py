"""`mortise-authority`, as its administrator and an independent device see it."""
