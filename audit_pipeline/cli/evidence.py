"""The commands that trace, pack and verify a study."""

import click

COMMANDS: tuple[click.Command, ...] = ()
