"""scikit-learn regressors and Pipelines. The user's estimator is read, and never altered.

Only ``adapter`` and ``fitting`` import scikit-learn on import, so a saved model that is plain
arrays opens and predicts without it.
"""
