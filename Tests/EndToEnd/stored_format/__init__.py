"""The stored format: the independent reader, the released samples, and migrations."""
