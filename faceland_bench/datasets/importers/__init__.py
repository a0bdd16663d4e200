"""One module a dataset. Each has `read(source, **options) -> Imported`."""
