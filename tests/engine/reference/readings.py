"""`as`. Each reading takes the plainest spellings, which are all that the generator's readable texts use."""

import re

from tests.engine.reference.values import BROKEN

NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
ATOM = r"[a-z0-9#$&'*+/=?^_`{|}~-]+"
ADDRESS = rf"{ATOM}(?:\.{ATOM})*@{NAME}"


def email(text):
    entries = re.findall(r'(?:"[^"]*"|[^,])+', text.strip().lower())
    found = [re.fullmatch(rf' *(?:({ADDRESS})|(?:"[^"]*"|[a-z ]*) *<({ADDRESS})>) *', each) for each in entries]
    return [each[1] or each[2] for each in found] if all(found) else [BROKEN]


def host(text):
    found = re.fullmatch(rf"[a-z]+://(?:[a-z0-9.:]*@)?({NAME})\.?(?::[0-9]+)?(?:[/?#].*)?", text.strip(" ").lower())
    if not found:
        return [BROKEN]
    is_numeric = re.fullmatch(r"[0-9]+|0x[0-9a-f]*", found[1].split(".")[-1])
    is_address = re.fullmatch(r"((0|[1-9][0-9]?|1[0-9][0-9])\.){4}", found[1] + ".")
    return [found[1] if is_address or not is_numeric else BROKEN]


def path(text):
    if not text or (".." in re.split(r"[/\\]", text) and (text[0] in "~$" or "\\" in text)):
        return [BROKEN]
    root, kept = "/" * text.startswith("/"), []
    for part in text.split("/"):
        if part == ".." and (root or kept[-1:] not in ([], [".."])):
            kept = kept[:-1]
        elif part not in ("", "."):
            kept.append(part)
    return [root + "/".join(kept) or "."]


READINGS = {"email": email, "host": host, "path": path}


def read_as(values, reading):
    if reading is None:
        return values
    return [each for value in values for each in ([value] if value is BROKEN else READINGS[reading](value))]
