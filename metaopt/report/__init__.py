"""Progress, tables and figures: a search as people read it."""
