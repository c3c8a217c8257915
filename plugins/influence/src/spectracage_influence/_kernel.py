"""How each training row's residual reaches a new prediction."""

import numpy as np

import spectracage as sc


def fit_kernel(context: sc.FitContext) -> sc.State:
    system, residuals = context.head_system, context.head_residuals
    unit = np.sqrt(np.square(residuals).mean(axis=0))
    unit = np.where(unit > 0, unit, 1.0)
    sensitivity = system.sensitivity()
    dtype = np.float32 if sensitivity.size > 2**20 else np.float64
    return {
        "rows": np.arange(len(residuals)),
        "mean": system.mean,
        "sensitivity": sensitivity.astype(dtype),
        "squares": np.square(residuals / unit).astype(dtype),
        "unit": unit,
    }


def squared_kernel(kernel: sc.State, features: sc.Array) -> sc.Array:
    sensitivity = kernel["sensitivity"]
    values = (features - kernel["mean"]).astype(sensitivity.dtype) @ sensitivity.T
    values += 1 / len(sensitivity)
    return np.asarray(np.square(values, out=values))
