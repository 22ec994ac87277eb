class Error(Exception):
    """A recording cannot be made, or a trace cannot be read."""
