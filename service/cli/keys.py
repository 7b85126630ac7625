"""`ticnn keys` and `collections`."""

from service.cli.command import Commands

COMMANDS: Commands = {}
