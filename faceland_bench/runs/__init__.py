"""Training folds, studies and Slurm."""
