"""What the secrets and personal-data packs miss, what they damage, and how long they take.

python benchmarks/masks.py [--data FOLDER] [--policies DIR] [--only PART] [--show]
"""

import argparse
import json
import random
import re
import string
import sys
import sysconfig
import tempfile
import time
import uuid
from collections import Counter
from pathlib import Path
from re import _parser
from statistics import median

from measure import run, seconds_for

from rulesctl.testing import load_unsigned

VENDORS = "aws|github|gitlab|slack|stripe|gcp|openai|anthropic|huggingface|perplexity|npm|pypi|jwt"
MARK = re.compile(r"\[(?:\w+ (?:key|token|webhook|number|setting)|jwt|secret|credentials|iban|ssn|email|phone)\]")
CLASSES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_WORD": string.ascii_letters + string.digits + "_"}


def sample(tree, rng):
    """A random text that a parsed pattern matches."""
    text = ""
    for kind, part in tree:
        match str(kind):
            case "LITERAL":
                text += chr(part)
            case "ANY":
                text += "."
            case "RANGE":
                text += "".join(map(chr, range(part[0], part[1] + 1)))
            case "CATEGORY":
                text += CLASSES[str(part)]
            case "IN":
                text += rng.choice(re.sub(r"[\\\r\n]", "", sample(part, rng)))
            case "BRANCH":
                text += sample(rng.choice(part[1]), rng)
            case "SUBPATTERN":
                text += sample(part[3], rng)
            case "MAX_REPEAT":
                text += "".join(sample(part[2], rng) for _ in range(rng.randint(part[0], min(part[1], part[0] + 20))))
    return text


def tokens(masked, options):
    """A token is hidden if no 8 characters in a row are left of its last 12."""
    rng, missed, forms = random.Random(1), Counter(), 0
    for name, pattern in json.loads((options.data / "secret-patterns.json").read_text()).items():
        if re.match(VENDORS, name):
            forms += 1
            tree = _parser.parse(pattern.partition(r"(?:[\x60")[0])
            for token in (sample(tree, rng) for _ in range(100)):
                left = masked(f"found {token} here")
                missed[name] += any(token[-12:][at : at + 8] in left for at in range(5))
    print(f"token forms with a miss in 100 samples: {len(+missed)} of {forms}", dict(+missed))


def library(masked, options):
    root, counts = Path(sysconfig.get_path("stdlib")), {"modules": Counter(), "tests": Counter()}
    for path in sorted(root.rglob("*.py")):
        folders = set(path.relative_to(root).parts)
        if folders.isdisjoint({"site-packages", "dist-packages"}):
            count, text = (
                counts["tests" if folders & {"test", "tests", "idle_test"} else "modules"],
                path.read_text("latin-1"),
            )
            left = masked(text)
            count.update(files=1, changed=int(left != text), withheld=int(left is None))
            if left and left != text:
                count.update(Counter(MARK.findall(left)) - Counter(MARK.findall(text)))
                kept = set(left.splitlines())
                for line in text.splitlines() if options.show else ():
                    if line not in kept:
                        print(f"  {path.relative_to(root)}: {line.strip()[:140]}")
    for name, count in counts.items():
        print(f"Python {sys.version.split()[0]}, {name}:", dict(count))


def numbers(masked, options):
    rng = random.Random(1)
    kinds = {
        "decimals": lambda: str(rng.random()),
        "signed decimals": lambda: f"{rng.uniform(-1000, 1000):+.{rng.randint(4, 16)}f}",
        "UUIDs": lambda: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "hashes": lambda: rng.randbytes(rng.choice([8, 16, 20, 32])).hex(),
        "Unix times": lambda: str(int(rng.uniform(1e9, 2e9) * 1000 ** rng.randint(0, 3))),
        "ISO times": lambda: time.strftime("%Y-%m-%dT%H:%M:%S+01:00", time.gmtime(rng.uniform(0, 2e9))),
        "16-digit numbers": lambda: str(rng.randrange(10**15, 10**16)),
    }
    for name, make in kinds.items():
        texts = [make() for _ in range(20_000)]
        changed = [old for old, new in zip(texts, masked(texts), strict=True) if old != new]
        print(f"{name}: {len(changed)} of {len(texts)}", changed[:3] if options.show else "")


def airline(masked, options):
    outputs = [json.loads(line)["output"] for line in (options.data / "airline-calls.jsonl").read_text().splitlines()]
    print(
        f"{len(outputs)} airline calls:", dict(Counter(mark for each in outputs for mark in MARK.findall(masked(each))))
    )


def speed(masked, options):
    source = Path(argparse.__file__).read_text() * 20
    for size in (1000, 1_000_000):
        rows = [{"id": n, "title": f"Order {n} of the day", "state": "open"} for n in range(size // 64)]
        payloads = {
            "source code": source[5000 : 5000 + size],
            "objects": rows,
            "JSON text": json.dumps(rows),
            "a secret and a card in each kB": (source[5000:5950] + "\nDB_PASSWORD=x1 4000000000000002\n")
            * (size // 1000),
            "wrong card numbers only": "4000 " * (size // 5),
        }
        for name, payload in payloads.items():
            rounds = range(200 if size == 1000 else 1 if "wrong" in name else 3)
            seconds = median(seconds_for(lambda payload=payload: masked(payload)) for _ in rounds)
            print(f"{size:>9,} bytes, {name}: {seconds * 1000:.2f} ms")


def main():
    parts = {part.__name__: part for part in (tokens, library, numbers, airline, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent.parent.parent / "shared/data")
    parser.add_argument("--policies", help="your own copy of the packs")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--show", action="store_true", help="print what was changed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.policies:
            run("git", "init", "-q", scratch)
            run(sys.executable, "-m", "rulesctl", "init", "--pack=secrets", "--pack=personal-data", cwd=scratch)
        bundle = load_unsigned(options.policies or Path(scratch, "policies"))

    def masked(output):
        return bundle.evaluate("read", {}, output=output).output

    print(f"first call: {seconds_for(lambda: masked('hello')) * 1000:.0f} ms")
    for name in options.only or parts:
        parts[name](masked, options)


if __name__ == "__main__":
    main()
