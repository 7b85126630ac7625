"""docs/commands.md, made from the commands: `python -m tests.support.command_reference`."""

from typer.main import get_command

from service.cli.main import COMMANDS, app
from tests.support.paths import ROOT

PAGE = ROOT / "docs/commands.md"
OPENING = """# Commands

```sh
ticnn index ~/Pictures     # add a folder to ./collection
ticnn query photo.jpg      # find what a photo shows
ticnn serve ~/Pictures     # the same on a web page and over HTTP
```

In a clone, write `./run` for `ticnn`. Results go to stdout, and progress and warnings to stderr. \
The exit status is 2 for a wrong argument and 1 for any other failure. The \
[tutorial](tutorial.md) shows the commands at work, and [operations](operations.md#settings) has \
the settings behind their defaults.

This page is made from the commands' own help by `python -m tests.support.command_reference`.
"""


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def row(parameter):
    if parameter.param_type_name == "argument":
        written = (parameter.metavar or parameter.name.upper()).strip("[]")
        written += "..." if parameter.nargs == -1 else ""
        written = written if parameter.required else f"[{written}]"
    else:
        written = ", ".join([*parameter.opts, *parameter.secondary_opts])
        if not parameter.is_flag:
            written += f" {parameter.metavar or 'VALUE'}"
    notes = [parameter.help or ""]
    if parameter.required and parameter.param_type_name == "option":
        notes.append("Required.")
    elif parameter.default is not False and parameter.default not in (None, ""):
        notes.append(f"Default: {parameter.default}.")
    return f"| `{cell(written)}` | {cell(' '.join(notes))} |"


def reference():
    commands = get_command(app).commands
    lines = [OPENING, "| Command | Does |", "|---|---|"]
    lines += [f"| [`{name}`](#{name}) | {cell(commands[name].help)} |" for name in COMMANDS]
    for name in COMMANDS:
        lines += [
            "",
            f"## {name}",
            "",
            commands[name].help,
            "",
            "| Argument | Meaning |",
            "|---|---|",
        ]
        lines += [row(each) for each in commands[name].params if not each.hidden]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
