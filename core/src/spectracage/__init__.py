"""Whether to trust a spectral regression model's prediction, and what it rests on."""

from typing import TYPE_CHECKING

from spectracage._lazy import lazy_exports as lazy_exports

__version__ = "0.1.0+src"

if TYPE_CHECKING:
    from spectracage._archive import read_archive as read_archive
    from spectracage._archive import write_archive as write_archive
    from spectracage._budget import require_memory as require_memory
    from spectracage._cage import Cage as Cage
    from spectracage._context import Batch as Batch
    from spectracage._context import FitContext as FitContext
    from spectracage._data import Array as Array
    from spectracage._data import Dataset as Dataset
    from spectracage._errors import CertificationError as CertificationError
    from spectracage._errors import ConfigError as ConfigError
    from spectracage._errors import DataError as DataError
    from spectracage._errors import ModelError as ModelError
    from spectracage._errors import PluginError as PluginError
    from spectracage._errors import SpectracageError as SpectracageError
    from spectracage._errors import SpectracageWarning as SpectracageWarning
    from spectracage._errors import StoreError as StoreError
    from spectracage._evaluation import Evaluation as Evaluation
    from spectracage._explain import explain as explain
    from spectracage._explanation import Explanation as Explanation
    from spectracage._explanation import Query as Query
    from spectracage._files import atomic_path as atomic_path
    from spectracage._gates import Certificate as Certificate
    from spectracage._gates import Coverage as Coverage
    from spectracage._gates import MaxError as MaxError
    from spectracage._gates import Tolerance as Tolerance
    from spectracage._hooks import hookimpl as hookimpl
    from spectracage._hooks import hooks as hooks
    from spectracage._hooks import progress as progress
    from spectracage._models import as_model as as_model
    from spectracage._monitor import DriftMonitor as DriftMonitor
    from spectracage._parallel import parallel_map as parallel_map
    from spectracage._protocols import Aggregator as Aggregator
    from spectracage._protocols import Explainer as Explainer
    from spectracage._protocols import FusionContext as FusionContext
    from spectracage._protocols import Head as Head
    from spectracage._protocols import HeldOut as HeldOut
    from spectracage._protocols import Indicator as Indicator
    from spectracage._protocols import Learner as Learner
    from spectracage._protocols import Model as Model
    from spectracage._protocols import State as State
    from spectracage._ranking import cov_opt as cov_opt
    from spectracage._registry import plugins as plugins
    from spectracage._result import Result as Result
    from spectracage._runner import Runner as Runner
    from spectracage._search import Search as Search
    from spectracage._store import inspect as inspect
    from spectracage._verdict import Verdict as Verdict
else:
    __getattr__, __dir__, __all__ = lazy_exports(
        __name__,
        {
            "_archive": ["read_archive", "write_archive"],
            "_budget": ["require_memory"],
            "_cage": ["Cage"],
            "_context": ["Batch", "FitContext"],
            "_data": ["Array", "Dataset"],
            "_errors": [
                "CertificationError",
                "ConfigError",
                "DataError",
                "ModelError",
                "PluginError",
                "SpectracageError",
                "SpectracageWarning",
                "StoreError",
            ],
            "_evaluation": ["Evaluation"],
            "_explain": ["explain"],
            "_explanation": ["Explanation", "Query"],
            "_files": ["atomic_path"],
            "_gates": ["Certificate", "Coverage", "MaxError", "Tolerance"],
            "_hooks": ["hookimpl", "hooks", "progress"],
            "_lazy": ["lazy_exports"],
            "_models": ["as_model"],
            "_monitor": ["DriftMonitor"],
            "_parallel": ["parallel_map"],
            "_protocols": [
                "Aggregator",
                "Explainer",
                "FusionContext",
                "Head",
                "HeldOut",
                "Indicator",
                "Learner",
                "Model",
                "State",
            ],
            "_ranking": ["cov_opt"],
            "_registry": ["plugins"],
            "_result": ["Result"],
            "_runner": ["Runner"],
            "_search": ["Search"],
            "_store": ["inspect"],
            "_verdict": ["Verdict"],
        },
    )
