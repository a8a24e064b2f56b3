"""The commands that hand results to a reader."""

import click

COMMANDS: tuple[click.Command, ...] = ()
