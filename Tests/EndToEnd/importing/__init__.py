"""Importing from other password managers."""
