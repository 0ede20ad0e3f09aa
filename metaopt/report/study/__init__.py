"""The report of a whole experiment, built from its output folder alone."""
