"""Choosing a command, and turning whatever ends it into a message and an exit status."""

import difflib
import os
import sys
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name

import spectracage as sc

from spectracage_cli._bars import progress_bars
from spectracage_cli._console import Status, as_flags, columns, complain, plain_output, say

_DEBUG = "SPECTRACAGE_DEBUG"
_BUILT_IN = {
    "fit": ("Fit a cage around a model, and save it.", "fit:fit"),
    "assess": ("Accept or reject the prediction for each spectrum in a file.", "assess:assess"),
    "explain": ("Show what a prediction, or its risk, rests on.", "explain:explain"),
    "evaluate": (
        "Cross-validate a cage, search for a better one, and report.",
        "evaluate:evaluate",
    ),
    "run": ("Do all that a TOML file asks for, and report.", "run:run"),
    "plan": ("Find how many visits a tolerance takes.", "plan:plan"),
    "compare": ("Score several explainers on your model.", "explain:compare"),
    "probes": ("Write out the spectra that explaining a slow model takes.", "offline:probes"),
    "answers": ("Finish that explanation from the model's answers.", "offline:answers"),
    "recalibrate": ("Give a saved cage a new gate or new calibration data.", "fit:recalibrate"),
    "inspect": ("Show what a cage file holds.", "inspect:inspect"),
    "plugins": ("List the installed plugins, or describe one.", "plugins:plugins"),
    "new-plugin": ("Start a plugin package of your own.", "new_plugin:new_plugin"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of this process, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    with plain_output():
        try:
            with progress_bars():
                return _dispatch(*words or ["--help"])
        except SystemExit as stop:
            if isinstance(stop.code, str):
                complain(stop.code)
                return Status.FAILED
            return stop.code or Status.DONE
        except KeyboardInterrupt:
            return Status.INTERRUPTED
        except BrokenPipeError:
            return Status.FAILED
        except Exception as error:
            if os.environ.get(_DEBUG):
                raise
            # The options of `run` are keys of its file, which the messages already name.
            complain(_in_words(error) if words[:1] == ["run"] else as_flags(_in_words(error)))
            is_refusal = isinstance(error, sc.CertificationError)
            return Status.NOT_CERTIFIED if is_refusal else Status.FAILED


def _dispatch(name: str, *arguments: str) -> int:
    if name in _BUILT_IN:
        from spectracage_cli._parsing import invoke

        function = resolve_name(f"spectracage_cli._commands.{_BUILT_IN[name][1]}")
        return invoke(function, name, arguments)
    if name == "--version":
        say(f"spectracage {sc.__version__}")
        return Status.DONE
    added = _added_commands()
    if name in ("--help", "-h"):
        _help(_BUILT_IN | added)
        return Status.DONE
    if name not in added:
        near = difflib.get_close_matches(name.lower(), [*_BUILT_IN, *added], n=1)
        guess = f" Did you mean {near[0]!r}?" if near else ""
        complain(f"There is no command called {name!r}.{guess} See: spectracage --help")
        return Status.USAGE
    return _run_added(name, added[name][1], list(arguments))


def _added_commands() -> dict[str, tuple[str, str]]:
    """Other plugins' commands. One that two plugins offer is run by neither."""
    added: dict[str, tuple[str, str]] = {}
    for listener in sc.hooks().hook.spectracage_commands.get_hookimpls():
        try:
            offered = {name: (text, to) for name, (text, to) in (listener.function() or {}).items()}  # type: ignore[attr-defined]
        except Exception as error:
            complain(f"{listener.plugin_name} cannot list its commands: {error}", "Warning")
            continue
        for name, command in offered.items():
            if name in _BUILT_IN:
                complain(f"{listener.plugin_name} cannot replace the command {name}.", "Warning")
            elif added.setdefault(name, command) != command:
                added[name] = (f"Unavailable: {listener.plugin_name} adds it a second time.", "")
    return dict(sorted(added.items()))


def _run_added(name: str, target: str, arguments: list[str]) -> int:
    if not target:
        raise sc.PluginError(f"Two plugins add the command {name!r}. Uninstall one of them.")
    try:
        function = resolve_name(target)
    except Exception as error:
        raise sc.PluginError(
            f"The command {name!r} cannot be imported from {target}: {type(error).__name__}: "
            f"{error}. Repair or reinstall that plugin."
        ) from error
    return int(function(arguments) or Status.DONE)


def _help(commands: Mapping[str, tuple[str, str]]) -> None:
    say(
        "Usage: spectracage COMMAND [ARGUMENTS]",
        "",
        "Whether to trust each prediction of a spectral regression model, and what it rests on.",
        "",
        "Commands:",
        *columns((name, summary) for name, (summary, _) in commands.items()),
        "",
        "For example:",
        "  spectracage fit meat.csv --target fat --model pls --out meat.cage",
        "  spectracage assess meat.cage new.csv --out verdicts.csv",
        "",
        "See also: spectracage COMMAND --help, spectracage --version",
    )


def _in_words(error: Exception) -> str:
    if isinstance(error, sc.SpectracageError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use fewer rows, fewer workers or a smaller model."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}. To see where it happened, set {_DEBUG}=1."
