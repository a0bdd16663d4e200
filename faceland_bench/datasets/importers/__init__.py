"""One module for each dataset, which declares it as `DATASET`, and the helpers that they share."""
