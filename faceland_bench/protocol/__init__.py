"""From a protocol file and a manifest to folds and boxes."""
