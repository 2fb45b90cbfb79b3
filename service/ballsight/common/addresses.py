"""A stream's address, which may hold a password."""

import re


def is_address(name: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]*://", name, re.I) is not None


def without_secrets(name: str) -> str:
    """Of an address, only the protocol and the host: cameras take passwords in the path and the query too."""
    if not is_address(name):
        return name
    protocol, _, rest = name.partition("://")
    host = re.split("[/?#]", rest.rpartition("@")[2])[0]
    is_sure = "@" not in rest or not re.search("[/?#]", rest.rpartition("@")[0])  # else it may be a password's end
    return f"{protocol}://{host * is_sure}/..."
