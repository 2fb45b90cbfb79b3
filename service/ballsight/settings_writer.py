"""Changes keys of a settings file, and keeps everything else as the user wrote it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from ballsight.files import read_text, replacing
from ballsight.settings import parse_settings


def write_settings(path: Path, sections: Mapping[str, Mapping[str, Any]]) -> None:
    """A value of None removes its key."""
    old = read_text(path, "settings file") if path.exists() else ""
    document = tomlkit.parse(old.replace("\r\n", "\n"))
    for name, keys in sections.items():
        section = document.setdefault(name, tomlkit.table())
        for key, value in keys.items():
            if value is None:
                section.pop(key, None)
            else:
                section[key] = value
    parse_settings(text := tomlkit.dumps(document), path)  # never leave a file that cannot be read
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\r\n" if "\r\n" in old else "\n")
