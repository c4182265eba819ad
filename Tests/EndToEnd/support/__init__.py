"""Helpers that belong to no one subject. A subject's own helpers are in its folder."""
