"""Parsing `config.toml` and `.env` as people really type them."""

import io
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from .files import read_edited
from .problem import Problem

# What word processors and web pages put in the place of plain characters.
_PLAIN = str.maketrans("“”„‘’\u00a0\u202f\u3000−", '"""\'\'   -', "\u200b\ufeff")
_UNQUOTED = re.compile(r"""(\s*[\w.-]+\s*=\s*)([^\s"'\[{#=][^"'=]*?)(\s+#.*|\s*)""")
MAX_MENDED_LINES = 200


@dataclass(frozen=True)
class Toml:
    data: dict[str, Any]
    text: str
    """The file as valid TOML, with Unix line ends."""
    typed: dict[str, str]
    """For each line that had to be mended, what the person wrote."""


def _mend(line: str) -> str:
    """The line as it was plainly meant. It is only ever asked of a line that is not TOML."""
    if (plain := line.translate(_PLAIN)) != line:
        return plain
    if found := _UNQUOTED.fullmatch(line):
        return f"{found[1]}'{found[2]}'{found[3]}"
    return line


def parse_toml(path: Path, text: str) -> Toml:
    original = re.split(r"\r\n?|\n", text)
    lines = original.copy()
    for _ in range(MAX_MENDED_LINES):
        try:
            data = tomllib.loads("\n".join(lines))
        except RecursionError:
            raise Problem(f"{path} nests brackets too deeply. Look for a repeated [ or {{.") from None
        except tomllib.TOMLDecodeError as error:
            reason, _, place = str(error).rpartition(" (at ")
            number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
            if (mended := _mend(lines[number - 1])) == lines[number - 1]:
                raise Problem(f"{path}, line {number}: {_advice(reason)}") from None
            lines[number - 1] = mended
        else:
            return Toml(
                data, "\n".join(lines), {new: old for new, old in zip(lines, original, strict=True) if new != old}
            )
    raise Problem(f'{path} is not TOML. Write each setting as key = "value" under its [table].')


def _advice(reason: str) -> str:
    if "overwrite" in reason or "twice" in reason:
        return "this key or table is there twice. Keep one."
    if "Unescaped" in reason or "hex" in reason:
        return "a backslash is special between double quotes. Use single quotes."
    return f'{reason}. Write it as key = "value" or [table], and close each quote and bracket.'


def read_env(path: Path) -> dict[str, str]:
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_edited(path)[0].translate(_PLAIN), newline=None)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            number = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise Problem(f"{path}, line {number}: this cannot be read. Write it as NAME=value.")
        if binding.key and binding.value:
            values[binding.key] = binding.value
    return values
