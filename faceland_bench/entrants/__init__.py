"""The Entrant interface, finding entrants, and model folders."""
