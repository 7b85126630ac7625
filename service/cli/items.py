"""`ticnn items`."""

from service.cli.command import Commands

COMMANDS: Commands = {}
