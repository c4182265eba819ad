"""The agent: its life, its sockets, its limits, and what locks a vault."""
