"""Landmark entrants: Poster et al. (2021), and this project's own."""
