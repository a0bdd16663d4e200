"""The reference entrants of faceland-bench."""
