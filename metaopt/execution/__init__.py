"""Run work on this machine's threads and processes."""
