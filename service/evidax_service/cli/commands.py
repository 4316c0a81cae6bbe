"""The command for each analysis."""

from evidax.analyses import ANALYSES

COMMANDS = {entry.command or name.replace("_", "-"): name for name, entry in ANALYSES.items()}
