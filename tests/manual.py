"""The manual's examples, found by their words, so that one may move to another block or page."""

import re
import shlex
from functools import cache
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"""^ *((?:"[^"]*"|'[^']*'|\\\n|[^\n#])*)""", re.MULTILINE)


def examples_on(page):
    """Each command of a shell's block, without its comment, and each other block whole."""
    for language, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
        if language in ("sh", "powershell"):
            yield from filter(None, (" ".join(line.replace("\\\n", "").split()) for line in _COMMAND.findall(block)))
        else:
            yield dedent(block)


@cache
def examples():
    """With a page that has it."""
    return {text: page.relative_to(ROOT).as_posix() for page in PAGES for text in examples_on(page)}


def example(words, given=None):
    """The example that is these words, or else the only one that holds them. `given` fills in its placeholders."""
    found = [text for text in examples() if words == text.strip()] or [text for text in examples() if words in text]
    assert len(found) == 1, f"{len(found)} of the manual's examples have {words!r}: {found}"
    (text,) = found
    for placeholder, value in (given or {}).items():
        assert placeholder in text
        text = text.replace(placeholder, str(value))
    return text


def example_arguments(words, given=None):
    program, *arguments = shlex.split(example(words, given))
    assert program == "adaudit"
    return arguments
