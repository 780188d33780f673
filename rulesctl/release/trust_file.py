"""Changes to trust.json. None of them leaves a file that no release could satisfy."""

import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rulesctl.bundle.envelope import MOST_SIGNATURES
from rulesctl.bundle.signatures import PublicKey, public_pem, read_public_key
from rulesctl.bundle.storage import replace_file
from rulesctl.bundle.trust import Trust, TrustedKey, decode_trust, read_trust
from rulesctl.model.errors import NotFound, Refused, UntrustedBundle
from rulesctl.model.wording import count_of
from rulesctl.release.keys import key_id
from rulesctl.source.repository import GitError, Repository


def read_or_start(path: Path, policies: Path) -> Trust:
    if path.exists():
        return read_trust(path)
    trust, folder, above = Trust(1, str(uuid.uuid4()), 1, ()), policies.resolve(), path.resolve().parent
    if folder.is_dir() and folder.is_relative_to(above) and folder != above / trust.policies:
        return replace(trust, policies=folder.relative_to(above).as_posix())
    return trust


def write_trust(path: Path, trust: Trust) -> None:
    text = json.dumps(msgspec.to_builtins(trust), indent=2, ensure_ascii=False) + "\n"
    replace_file(path.resolve(), text.encode(errors="replace"))


def fingerprint(entry: TrustedKey) -> str:
    """The key's id, worked out from its bytes. The `id` beside it is only a label, which an edit could make lie."""
    return key_id(read_public_key(entry.public_key))


def find_key(trust: Trust, wanted: str) -> TrustedKey:
    """The trusted key with this id or name. Raises NotFound unless there is exactly one."""
    found = {fingerprint(each): each for each in trust.keys if wanted in (each.id, each.name, fingerprint(each))}
    if len(found) != 1:
        problem = f"{len(found)} trusted keys are" if found else "No trusted key is"
        raise NotFound(f"{problem} called `{wanted}`.\nGive an id from `rulesctl keys list`.")
    return next(iter(found.values()))


def with_key(trust: Trust, key: PublicKey, name: str) -> Trust:
    known = trust.distinct_keys()
    if public_pem(key) in known:
        raise Refused(f"The key {key_id(key)} is trusted already, and one key counts once.")
    if len(known) >= MOST_SIGNATURES:
        raise Refused(f"A trust file holds at most {MOST_SIGNATURES} keys.\nRemove one first.")
    return replace(trust, keys=(*trust.keys, TrustedKey(key_id(key), public_pem(key), name)))


def without_key(trust: Trust, entry: TrustedKey) -> Trust:
    """The trust file without any entry that has this key's bytes, whatever it is called."""
    rest = replace(trust, keys=tuple(each for each in trust.keys if fingerprint(each) != fingerprint(entry)))
    if (left := len(rest.distinct_keys())) < trust.threshold:
        raise Refused(
            f"That would leave {count_of(left, 'key')}, and a release needs {trust.threshold}.\n"
            "Add the new key first, or lower the threshold."
        )
    return rest


def with_threshold(trust: Trust, threshold: int) -> Trust:
    if threshold > (count := len(trust.distinct_keys())):
        raise Refused(
            f"No release could get {threshold} signatures from {count_of(count, 'trusted key')}.\nAdd keys first."
        )
    return replace(trust, threshold=threshold)


def former_versions(repository: Repository, path: Path, workspace: str) -> Iterator[Trust]:
    """The workspace's trust files in HEAD's history, newest first, under the file's earlier paths too."""
    root = repository.root.resolve()
    name = path.resolve().relative_to(root).as_posix() if path.resolve().is_relative_to(root) else "trust.json"
    tip: str | None = "HEAD"
    while tip:
        commits = repository.run("rev-list", tip, "--", name).decode().split()
        for commit in commits:
            if former := _version_of(repository, commit, name, workspace):
                yield former
        tip = repository.find_commit(f"{commits[-1]}^") if commits else None
        if tip:  # the commit that added the file may have moved it
            gone = repository.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=D", tip, commits[-1])
            paths = (each for each in os.fsdecode(gone).split("\0") if Path(each).name == Path(name).name)
            name = next((each for each in paths if _version_of(repository, tip, each, workspace)), "")
            tip = tip if name else None


def _version_of(repository: Repository, commit: str, name: str, workspace: str) -> Trust | None:
    try:
        former = decode_trust(repository.run("cat-file", "blob", f"{commit}:{name}"))
    except (GitError, UntrustedBundle):  # deleted in that commit, or broken
        return None
    return former if former.workspace == workspace else None
