"""Worker processes, clusters and the cache of their results."""
