"""Turns the files that calibration tools write into plain maps: OpenCV's YAML and XML, other YAML, JSON and NPZ."""

import json
import math
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

LARGEST = 1e9
MAX_MARKS = 5000  # keys and lists; OpenCV recurses at each, and would overflow its stack
MAX_ALIASES = 4  # PyYAML writes one for a list that both eyes share, and each can double the document
MAX_DEPTH, MAX_ARRAY_BYTES = 12, 10_000
Document = dict[str, Any]  # its keys are in lower case


def read_archive(path: Path, names: Collection[str]) -> Document:
    """Only the arrays with these names, since an archive may also hold whole maps of pixels. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy").lower(): member for member in archive.infolist()}
            wanted = {name: one for name, one in members.items() if name in names and one.file_size < MAX_ARRAY_BYTES}
            return {
                name: np.lib.format.read_array(archive.open(one), allow_pickle=False).tolist()
                for name, one in wanted.items()
            }
    except Exception as error:  # zlib, zipfile and NumPy each have their own
        raise ValueError(
            f"it is an NPZ archive that is damaged or holds objects ({error!s:.80}): save plain arrays with numpy.savez"
        ) from error


def read_document(text: str) -> Document:
    """Files that were joined end to end count as one."""
    if sum(map(text.count, ("[", "{", ":", "<"))) + len(re.findall(r"-(?![\d.])", text)) > MAX_MARKS:
        raise ValueError(f"it is past the limit of {MAX_MARKS} keys and lists: keep only the calibration")
    parts = [part.strip() for part in re.split(r"(?=%YAML|<\?xml)", "\n".join(text.splitlines())) if part.strip()]
    try:
        trees = [_plain(tree, 0) for part in parts for tree in _parse(part)]
        if not any(isinstance(tree, dict) for tree in trees):
            raise ValueError("no keys")
    except (cv2.error, SystemError, yaml.YAMLError, ValueError, RecursionError, OverflowError) as error:
        line = re.search(r"(?:line |\()(\d+)[ ,)]", str(error))
        cut = text.count("[") > text.count("]") or text.count("{") > text.count("}")
        raise ValueError(
            "it is cut short, or a bracket is missing: copy it again"
            if cut
            else "it is neither a ZED SN*.conf nor YAML, XML or JSON that can be read: "
            + (f"check it near line {line[1]}" if line else "see docs/cameras.md")
        ) from error
    return {name: value for tree in trees if isinstance(tree, dict) for name, value in tree.items()}


def _parse(text: str) -> list[Any]:
    if text.startswith(("%YAML:", "<")) or "!!opencv" in text:
        headed = text if text.startswith(("%", "<")) else f"%YAML:1.0\n{text}"
        storage = cv2.FileStorage(headed, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return [_from_node(storage.root())]
    if text.startswith("{"):
        return [json.loads(text)]
    trees = list(yaml.load_all(text, yaml.BaseLoader))
    if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > MAX_ALIASES:
        raise ValueError("too many aliases")
    return trees


def _from_node(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {name: _from_node(node.getNode(name)) for name in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_from_node(node.at(index)) for index in range(node.size())]
    return node.real() if node.isReal() or node.isInt() else node.string()


def _plain(tree: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("too deep")
    if isinstance(tree, dict):
        return {str(name).lower(): _plain(value, depth + 1) for name, value in tree.items()}
    return [_plain(item, depth + 1) for item in tree] if isinstance(tree, list) else tree


def numbers_in(value: Any) -> list[float]:
    """Row after row, from a list of rows or from a matrix's `data`. What is no number becomes NaN."""
    if isinstance(value, dict):
        return numbers_in(value.get("data"))
    if isinstance(value, list):
        return [number for item in value for number in numbers_in(item)]
    try:
        return [float(value)]
    except TypeError, ValueError, OverflowError:
        return [math.nan]
