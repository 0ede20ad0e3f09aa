"""`MetaSearchCV`: any strategy, on any scikit-learn estimator.

Nothing is imported here. Worker processes and pickled estimators need only a few of the modules,
which load in a fraction of the time of the search.
"""
