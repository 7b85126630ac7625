"""`ticnn groups`."""

from service.cli.command import Commands

COMMANDS: Commands = {}
