"""Build the HTML report of an experiment from its output folder alone.

`storage` loads the folder into the classes of `model`. Each function in `sections` turns these into
`blocks`, which `page` renders. `paired`, `unseen`, `ranks` and `variance` hold the statistics.
"""
