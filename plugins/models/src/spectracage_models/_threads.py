"""One thread of linear algebra for a small fit.

Such a fit is thousands of small products, in the two thread pools that NumPy and SciPy bring.
Waking those costs more than they save, and many times more when another program wants a core.
"""

import threading
from contextlib import nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its pool must be loaded before the pools are looked up)
import spectracage as sc
from threadpoolctl import ThreadpoolController

_SMALL_VALUES, _SMALL_BYTES = 2**21, 2**29
_pools = cache(ThreadpoolController)


def threads_for(model: Any, data: object) -> Any:
    """A context for the fit of a cage. A large one keeps all the threads that it is allowed."""
    if not isinstance(data, sc.Dataset):  # the fit will say so
        return nullcontext()
    (rows, features), outputs = data.X.shape, 1 if data.y is None else data.y.shape[1]
    memory = model.memory(rows, features, outputs) if isinstance(model, sc.Learner) else 0
    is_small = data.X.size <= _SMALL_VALUES and memory <= _SMALL_BYTES
    # The limit is the whole process's, so fits side by side would undo each other's.
    is_alone = threading.current_thread() is threading.main_thread()
    return _pools().limit(limits=1, user_api="blas") if is_small and is_alone else nullcontext()
