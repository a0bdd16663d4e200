"""One reader for each file format that users bring. Nothing is unpickled or evaluated."""
