"""Tests of the release programs, in a folder for each subject. conftest.py has the fixtures that they share."""
