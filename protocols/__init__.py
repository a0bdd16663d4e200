"""Data only: the bundled protocols, studies and published figures."""
