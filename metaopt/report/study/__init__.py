"""Build the HTML report of an experiment from its output folder alone.

Each function in `sections` turns the stored results into `blocks`, which `page` renders.
`questions`, `paired`, `unseen`, `benchmark`, `ranks` and `variance` hold the statistics, and
`verdict` and `conditions` put them into words.
"""
