"""Recognition entrants: Wu et al. (2018), and this project's own."""
