"""`ticnn match`."""

from service.cli.command import Commands

COMMANDS: Commands = {}
