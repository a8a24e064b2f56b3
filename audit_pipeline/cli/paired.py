"""The command for paired-ad tests."""

import click

COMMANDS: tuple[click.Command, ...] = ()
