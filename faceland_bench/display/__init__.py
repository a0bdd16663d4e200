"""Tables and plots, with no knowledge of what they show."""
