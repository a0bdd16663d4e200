"""A seeded dataset of drawn faces. No real person is in it."""
