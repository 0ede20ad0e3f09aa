"""`MetaSearchCV`: any strategy, on any scikit-learn estimator.

Nothing is imported here. Worker processes and pickled estimators need only `estimators` and
`fitting`, which load in a fraction of the time of the search.
"""
