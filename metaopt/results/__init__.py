"""Write an experiment's `results.json` and `search.json`, and read those of any release."""
