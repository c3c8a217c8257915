"""Whether to trust a spectral regression model's prediction, and what it rests on."""

from typing import TYPE_CHECKING

from spectracage._base.lazy import lazy_exports as lazy_exports

__version__ = "0.1.0+src"

if TYPE_CHECKING:
    from spectracage._assess.monitor import DriftMonitor as DriftMonitor
    from spectracage._assess.verdict import Verdict as Verdict
    from spectracage._base.archive import read_archive as read_archive
    from spectracage._base.archive import write_archive as write_archive
    from spectracage._base.budget import require_memory as require_memory
    from spectracage._base.errors import CertificationError as CertificationError
    from spectracage._base.errors import ConfigError as ConfigError
    from spectracage._base.errors import DataError as DataError
    from spectracage._base.errors import ModelError as ModelError
    from spectracage._base.errors import PluginError as PluginError
    from spectracage._base.errors import SpectracageError as SpectracageError
    from spectracage._base.errors import SpectracageWarning as SpectracageWarning
    from spectracage._base.errors import StoreError as StoreError
    from spectracage._base.files import atomic_path as atomic_path
    from spectracage._cage import Cage as Cage
    from spectracage._contracts.adapt import as_model as as_model
    from spectracage._contracts.context import Batch as Batch
    from spectracage._contracts.context import FitContext as FitContext
    from spectracage._contracts.explanation import Explanation as Explanation
    from spectracage._contracts.explanation import Query as Query
    from spectracage._contracts.protocols import Aggregator as Aggregator
    from spectracage._contracts.protocols import Explainer as Explainer
    from spectracage._contracts.protocols import FusionContext as FusionContext
    from spectracage._contracts.protocols import Head as Head
    from spectracage._contracts.protocols import HeldOut as HeldOut
    from spectracage._contracts.protocols import Indicator as Indicator
    from spectracage._contracts.protocols import Learner as Learner
    from spectracage._contracts.protocols import Model as Model
    from spectracage._contracts.protocols import State as State
    from spectracage._data.dataset import Array as Array
    from spectracage._data.dataset import Dataset as Dataset
    from spectracage._evaluate.evaluation import Evaluation as Evaluation
    from spectracage._evaluate.search import Search as Search
    from spectracage._explain.explaining import explain as explain
    from spectracage._plugins.hooks import hookimpl as hookimpl
    from spectracage._plugins.hooks import hooks as hooks
    from spectracage._plugins.hooks import progress as progress
    from spectracage._plugins.parallel import parallel_map as parallel_map
    from spectracage._plugins.registry import plugins as plugins
    from spectracage._plugins.result import Result as Result
    from spectracage._risk.gates import Certificate as Certificate
    from spectracage._risk.gates import Coverage as Coverage
    from spectracage._risk.gates import MaxError as MaxError
    from spectracage._risk.gates import Tolerance as Tolerance
    from spectracage._risk.ranking import cov_opt as cov_opt
    from spectracage._runner import Runner as Runner
    from spectracage._store.cage_file import inspect as inspect
else:
    __getattr__, __dir__, __all__ = lazy_exports(
        __name__,
        {
            "_base.archive": ["read_archive", "write_archive"],
            "_base.budget": ["require_memory"],
            "_cage": ["Cage"],
            "_contracts.context": ["Batch", "FitContext"],
            "_data.dataset": ["Array", "Dataset"],
            "_base.errors": [
                "CertificationError",
                "ConfigError",
                "DataError",
                "ModelError",
                "PluginError",
                "SpectracageError",
                "SpectracageWarning",
                "StoreError",
            ],
            "_evaluate.evaluation": ["Evaluation"],
            "_explain.explaining": ["explain"],
            "_contracts.explanation": ["Explanation", "Query"],
            "_base.files": ["atomic_path"],
            "_risk.gates": ["Certificate", "Coverage", "MaxError", "Tolerance"],
            "_plugins.hooks": ["hookimpl", "hooks", "progress"],
            "_base.lazy": ["lazy_exports"],
            "_contracts.adapt": ["as_model"],
            "_assess.monitor": ["DriftMonitor"],
            "_plugins.parallel": ["parallel_map"],
            "_contracts.protocols": [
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
            "_risk.ranking": ["cov_opt"],
            "_plugins.registry": ["plugins"],
            "_plugins.result": ["Result"],
            "_runner": ["Runner"],
            "_evaluate.search": ["Search"],
            "_store.cage_file": ["inspect"],
            "_assess.verdict": ["Verdict"],
        },
    )
