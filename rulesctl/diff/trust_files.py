"""The two versions of each trust.json that a change touched or moved."""

from rulesctl.diff.git_files import Row
from rulesctl.source.moves import nearest_trust
from rulesctl.source.repository import Repository

TrustFiles = dict[str, tuple[bytes | None, bytes | None]]  # old and new, by path from the repository's root


def trust_versions(repository: Repository, row: Row, path: str, head: str | None) -> tuple[bytes | None, bytes | None]:
    old = repository.run("cat-file", "blob", row.old_blob) if row.old_mode != "000000" else None
    if row.new_mode == "000000":
        return old, None
    return old, repository.run("cat-file", "blob", row.new_blob) if head else (repository.root / path).read_bytes()


def with_moved_trust(
    trust: TrustFiles, former: Repository, repository: Repository, base: str, head: str | None
) -> TrustFiles:
    """The file that counted before is compared with the one that counts now, wherever each is."""
    (old_path, old), (new_path, new) = (
        nearest_trust(*each) or ("", None) for each in ((former, base), (repository, head))
    )
    others = {path: data for path, data in trust.items() if path != old_path or data[1] is not None}
    others.pop(new_path, None)
    return others | ({new_path or old_path: (old, new)} if old != new else {})
