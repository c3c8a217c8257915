"""scikit-learn regressors and Pipelines. The user's estimator is read, and never altered.

Only ``adapter`` and ``fitting`` import scikit-learn on import, so a saved model that is plain
arrays opens and predicts without it.
"""


def __getattr__(name: str) -> object:
    """Cage files of the first format, if saved with pickles, name the class by this module."""
    if name != "SklearnModel":
        raise AttributeError(name)
    from spectracage_models._sklearn.adapter import SklearnModel

    return SklearnModel
