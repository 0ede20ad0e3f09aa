"""Build the HTML report of an experiment from its output folder alone.

Each function in `sections` turns the stored results into `blocks`, which `page` renders.
`questions`, `paired`, `unseen`, `ranks` and `variance` hold the statistics.
"""
