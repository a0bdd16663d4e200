"""A challenge on private data: what is handed out, what is kept, and how entries are judged."""
