"""Backups, copies of a vault's folder, restoring and recovering."""
