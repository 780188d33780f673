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


PIECE = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^ \t\n;&|<>'"\\]"""


def unquoted(word):
    def plain(piece):
        if piece[0] == '"':
            return re.sub(r'\\([\\"$])', r"\1", piece[1:-1].replace("\\\n", ""))
        return piece[1:-1] if piece[0] == "'" else piece[1:].strip("\n") if piece[0] == "\\" else piece

    return "".join(map(plain, re.findall(PIECE, word, re.DOTALL)))


def is_known(program):
    bare = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "_", program, flags=re.DOTALL)
    is_open = re.search(r"\$\w|[*?]|\[[^\[\]]*\]|\{.*,.*\}", bare) or re.search(r'".*\$\w[^/]*$', program)
    return not is_open and unquoted(program).split("/")[-1]


def simple_commands(text):
    """Those that are known, and whether they are all."""
    tokens = re.findall(rf"#[^\n]*|(?:{PIECE}|\\\Z)+|&&|[^ \t]", text, re.DOTALL)
    tokens = [each for each in tokens if each[0] != "#"]
    kinds = "".join(each[0] if each[0] in "\n;&|<>" or each in "'\"(" else "w" for each in tokens)
    if tokens[:1] == ["[["] or not re.fullmatch(r"\n*(([<>]?w)+([&|]\n*(?=.)|;\n*|\n+|$))*", kinds):
        return [], False
    found, is_whole = [], True
    for run in re.finditer(r"([<>]?w)+", kinds):
        parts = [(each[0], tokens[run.start() + each.end() - 1]) for each in re.finditer(r"[<>]?w", run[0])]
        words = [word for kind, word in parts if kind == "w"]
        writes, args = [unquoted(word) for kind, word in parts if kind == ">w"], [*map(unquoted, words[1:])]
        program = is_known(words[0]) if words else ""
        is_whole &= bool(program or not words)
        if program or writes:
            found.append({"program": program or "", "args": args if program else [], "writes": writes})
        if program == "sudo":
            found.append({"program": args[0], "args": args[1:], "writes": []})
    return found, is_whole


def command(text):
    found, is_whole = simple_commands(text)
    return [" ".join([each["program"], *each["args"]]) for each in found] + [BROKEN] * (not is_whole)


def link(text):
    """For the generator's texts: words, and links with nothing beside them but brackets and punctuation."""
    found = []
    for word in re.findall(r"[^\s\"<>()\[\],;]+", text):
        parts = re.fullmatch(r"(https?://)?([\w.@]*?\.(?:example|sh))(/[\w/]*)?[.!]?", word, re.IGNORECASE)
        if not parts:
            continue
        scheme, name, rest = parts.groups()
        if "@" in name:
            found += [BROKEN] * bool(scheme or rest)
        elif name.endswith(".sh") and not (scheme or rest):
            found.append(BROKEN)
        else:
            found.append(f"https://{name.lower()}{rest or '/'}")
    return found


READINGS = {"email": email, "host": host, "path": path, "link": link, "command": command}


def read_as(values, reading):
    if reading is None:
        return values
    return [each for value in values for each in ([value] if value is BROKEN else READINGS[reading](value))]
