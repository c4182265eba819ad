"""What ships beside the programs: the installation, man pages, examples and the check of the API."""
