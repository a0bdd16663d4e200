"""The functions that score, check, export and load, for any task."""
