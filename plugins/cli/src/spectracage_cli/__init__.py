"""The spectracage command line, and the kit from which plugins build their commands."""

from typing import TYPE_CHECKING

import spectracage as sc

if TYPE_CHECKING:
    from spectracage_cli._kit.assessing import AssessJob as AssessJob
    from spectracage_cli._kit.assessing import AssessOptions as AssessOptions
    from spectracage_cli._kit.assessing import Extension as Extension
    from spectracage_cli._kit.cages import AllowPickle as AllowPickle
    from spectracage_cli._kit.cages import CageOrModel as CageOrModel
    from spectracage_cli._kit.cages import OutCage as OutCage
    from spectracage_cli._kit.cages import SavedCage as SavedCage
    from spectracage_cli._kit.cages import describe_cage as describe_cage
    from spectracage_cli._kit.command import command as command
    from spectracage_cli._kit.console import Status as Status
    from spectracage_cli._kit.console import columns as columns
    from spectracage_cli._kit.console import say as say
    from spectracage_cli._kit.console import section as section
    from spectracage_cli._kit.console import warn as warn
    from spectracage_cli._kit.dispatch import group as group
    from spectracage_cli._kit.explaining import ChosenRows as ChosenRows
    from spectracage_cli._kit.explaining import Plots as Plots
    from spectracage_cli._kit.explaining import write_explanation as write_explanation
    from spectracage_cli._kit.invocation import command_line as command_line
    from spectracage_cli._kit.outputs import Folder as Folder
    from spectracage_cli._kit.outputs import OutFile as OutFile
    from spectracage_cli._kit.outputs import OutFolder as OutFolder
    from spectracage_cli._kit.outputs import require_report as require_report
    from spectracage_cli._kit.reading import Grouped as Grouped
    from spectracage_cli._kit.reading import Labelled as Labelled
    from spectracage_cli._kit.reading import Like as Like
    from spectracage_cli._kit.reading import ReadingOptions as ReadingOptions
    from spectracage_cli._kit.reading import Unlabelled as Unlabelled
    from spectracage_cli._kit.resources import Memory as Memory
    from spectracage_cli._kit.resources import Resources as Resources
    from spectracage_cli._kit.resources import WorkersOptions as WorkersOptions
    from spectracage_cli._kit.resources import memory_budget as memory_budget
    from spectracage_cli._kit.sources import Source as Source
    from spectracage_cli._kit.sources import Spectra as Spectra
    from spectracage_cli._kit.specs import axis_range as axis_range
    from spectracage_cli._kit.specs import find_model as find_model
    from spectracage_cli._kit.specs import plugin_spec as plugin_spec
    from spectracage_cli._kit.specs import plugin_specs as plugin_specs
    from spectracage_cli._kit.specs import settings as settings
    from spectracage_cli._main import main as main
    from spectracage_cli._recipe import GateOptions as GateOptions
else:
    __getattr__, __dir__, __all__ = sc.lazy_exports(
        __name__,
        {
            "_kit.assessing": ["AssessJob", "AssessOptions", "Extension"],
            "_kit.cages": ["AllowPickle", "CageOrModel", "OutCage", "SavedCage", "describe_cage"],
            "_kit.command": ["command"],
            "_kit.console": ["Status", "columns", "say", "section", "warn"],
            "_kit.dispatch": ["group"],
            "_kit.explaining": ["ChosenRows", "Plots", "write_explanation"],
            "_kit.invocation": ["command_line"],
            "_kit.outputs": ["Folder", "OutFile", "OutFolder", "require_report"],
            "_kit.reading": ["Grouped", "Labelled", "Like", "ReadingOptions", "Unlabelled"],
            "_kit.resources": ["Memory", "Resources", "WorkersOptions", "memory_budget"],
            "_kit.sources": ["Source", "Spectra"],
            "_kit.specs": ["axis_range", "find_model", "plugin_spec", "plugin_specs", "settings"],
            "_main": ["main"],
            "_recipe": ["GateOptions"],
        },
    )
