"""Managed vaults, on devices that belong to a real authority."""
