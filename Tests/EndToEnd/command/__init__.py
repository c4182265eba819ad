"""The `mortise` command: its input, its output and its exit codes."""
