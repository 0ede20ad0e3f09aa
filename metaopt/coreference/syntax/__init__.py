"""Give every document a dependency tree, whether it has dependencies, constituents or neither."""
