"""The published methods that the default is compared with. Nothing here is imported unless it is chosen."""
