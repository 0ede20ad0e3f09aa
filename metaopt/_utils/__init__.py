"""Helpers that know nothing of learning: files, digests, compiling, progress bars, plain text."""
