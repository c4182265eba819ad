"""Kills, power cuts, failing disks and changed bytes."""
