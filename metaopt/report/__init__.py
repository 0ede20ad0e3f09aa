"""Present results: progress bars, a search's output files, and HTML reports.

`study` builds the report of an experiment, and `study.sections` lists its sections. `resolved`
exports resolved documents. The other modules cover a single search and the end of a run.
"""
