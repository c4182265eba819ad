"""Handing secrets to other programs: autofill, git, the clipboard and `mortise run`."""
