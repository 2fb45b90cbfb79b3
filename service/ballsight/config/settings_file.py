"""Reads a settings file, explains what is wrong in it, and changes its keys."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from ballsight.common.errors import InputError
from ballsight.common.files import read_text, replacing
from ballsight.config.settings import SECTIONS, Settings


def load_settings(path: Path | None) -> Settings:
    return Settings() if path is None else parse_settings(read_text(path, "settings file"), path)


def parse_settings(text: str, path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text), context=path.parent)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}; correct that line") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}{_line_of(text, _keys_of(problem))}: {_explain(problem)}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is nested too deeply, or has too long a number: check the path") from error


def checked(sections: dict[str, Any]) -> Settings:
    """Settings that came from the command line."""
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from error


def _keys_of(problem: Any) -> list[str]:
    """The section, with a camera's name, and the key."""
    return [str(key) for key in problem["loc"][: 3 if problem["loc"][:1] == ("other_cameras",) else 2]]


def _line_of(text: str, keys: list[str]) -> str:
    lines, number = text.splitlines(), 0
    for key in keys:
        starts = re.compile(rf"\s*(\[\s*)?(\w+\.)?[\"']?{re.escape(key)}[\"']?\s*[=\].]")
        if (number := next((n for n in range(number, len(lines)) if starts.match(lines[n])), -1)) < 0:
            return ""
    return f", line {number + 1}" if keys else ""


def _explain(problem: Any) -> str:
    keys = [str(key) for key in problem["loc"]]
    name = ".".join(_keys_of(problem))
    if keys[-1:] == ["[key]"]:
        return f"{keys[1]!r} cannot name a camera: use letters, digits and dashes"
    if keys[:1] == ["other_cameras"] and problem["type"] == "model_type":
        return "each other camera needs a name: write its section as [other_cameras.NAME]"
    if problem["type"] == "too_short" and not problem["input"]:
        return f"{name} is empty: give at least one, or leave the key out"
    if name.endswith(".position") and problem["type"] in ("missing", "too_long", "tuple_type"):
        return f"{name} needs three numbers: write it as [x, y, z]"
    if problem["type"] == "missing" and keys == _keys_of(problem) and len(keys) > 1:
        return f"{name} is missing: add it"
    if problem["type"] != "extra_forbidden":
        reason = problem["msg"].removeprefix("Value error, ")
        name += (
            "" if isinstance(problem["input"], dict) or "://" in str(problem["input"]) else f" = {problem['input']!r}"
        )
        return f"{name} is refused: {reason[0].lower()}{reason[1:]}"
    for section, model in SECTIONS.items():
        if keys[-1] in model.model_fields and section != "other_cameras":
            return f"unknown setting {name!r}; put {keys[-1]} under [{section}]"
    known = list(SECTIONS[keys[0]].model_fields if len(keys) > 1 else SECTIONS)
    close = difflib.get_close_matches(keys[-1].lower(), known, 1)
    remedy = f"did you mean {close[0]}?" if close else f"remove it, or use one of {', '.join(known)}"
    return f"unknown setting {name!r}; {remedy}"


def write_settings(path: Path, sections: Mapping[str, Mapping[str, Any]]) -> None:
    """Keeps everything else as the user wrote it. A value of None removes its key."""
    old = read_text(path, "settings file") if path.exists() else ""
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    for name, keys in sections.items():
        section: Any = document
        for part in name.split("."):
            section = section.setdefault(part, tomlkit.table())
        for key, value in keys.items():
            if value is None:
                section.pop(key, None)
            else:
                section[key] = value
    parse_settings(text := tomlkit.dumps(document), path)  # never leave a file that cannot be read
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\r\n" if "\r\n" in old else "\n")
