"""`ticnn searches`."""

from service.cli.command import Commands

COMMANDS: Commands = {}
