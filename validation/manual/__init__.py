"""Runs the code of the manual. docs/development/manual.md has the conventions."""
