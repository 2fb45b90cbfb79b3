"""Compares the double with a JSON listing of pyzed.sl's names: python tests/check_zed_double.py LISTING.json"""

import enum
import inspect
import json
import sys
from pathlib import Path

import zed_double


def differences(listing):
    for name, thing in vars(zed_double).items():
        if not inspect.isclass(thing) or thing.__module__ != "zed_double" or name == "Bench":
            continue
        if issubclass(thing, enum.Enum):
            values = listing["error_code_values"]["values"] if name == "ERROR_CODE" else {}
            for member in thing:
                known = member.name in listing["enums"][name]["members"]
                right = member.value == values[member.name] if member.name in values else member.value > 0
                yield f"{name}.{member.name}", known and right and not isinstance(member, int)
            continue
        real = listing["classes"][name]
        for member in (member for member in dir(thing) if not member.startswith("_")):
            if inspect.isfunction(function := getattr(thing, member)):
                ours = list(inspect.signature(function).parameters)[1:]
                theirs = real["methods"].get(member, {"params": [{"name": None}]})["params"]
                required = sum("default" not in parameter for parameter in theirs)
                yield f"{name}.{member}()", ours == [p["name"] for p in theirs][: max(len(ours), required)]
            else:
                yield f"{name}.{member}", member in real["attributes"]


if __name__ == "__main__":
    checked = dict(differences(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
    wrong = [name for name, agrees in checked.items() if not agrees]
    print(f"{len(checked)} names checked; differing: {', '.join(wrong) or 'none'}")
    sys.exit(bool(wrong))
