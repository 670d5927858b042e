"""Bytes to arrays. A decoder sees a file's content and never its name, as the cache key does."""
