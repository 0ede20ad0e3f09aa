"""One dependency view of a document, whatever syntax it came with."""
