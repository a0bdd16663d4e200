"""The recognition task: whose face it is."""
