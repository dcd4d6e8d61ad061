"""All that knows the names of another library."""
