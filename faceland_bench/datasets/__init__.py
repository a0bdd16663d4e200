"""The manifest, image loading, one importer for each dataset, and the synthetic demo set."""
