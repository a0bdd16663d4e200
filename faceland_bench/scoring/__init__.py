"""From a submission and folds to a Result, and the diagnosis of bad submissions."""
