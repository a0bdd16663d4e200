"""The landmark task: where the points of each face are."""
