"""The libraries that a plain install leaves out."""

from importlib.util import find_spec

import spectracage as sc

_LIBRARIES = ("fastapi", "uvicorn", "orjson", "prometheus_client", "python_multipart")


def require_extra() -> None:
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        raise sc.PluginError(
            f"The service needs libraries that are not installed ({', '.join(missing)}). "
            'In the spectracage checkout, run: pip install ".[service]"'
        )
