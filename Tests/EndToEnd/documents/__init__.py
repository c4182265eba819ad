"""Storing, keeping and viewing documents."""
