"""The report's sections. Each is a function from a data set to its blocks."""
