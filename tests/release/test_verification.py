"""The numbered steps of docs/releases.md."""

import base64
import json
import os
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import utils
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import rulesctl
from rulesctl import UntrustedBundle, limits
from rulesctl.bundle import state, verification
from rulesctl.bundle.contents import digest_of
from rulesctl.bundle.envelope import Signature
from rulesctl.bundle.trust import TrustedKey, decode_trust
from rulesctl.bundle.verification import Floor, authenticate, open_bundle, read_envelope, require_current
from rulesctl.language.structs import canonical
from rulesctl.release.keys import signed
from rulesctl.release.trust_file import write_trust
from tests.release.support import KEYS, bundle_bytes, limit_of, release_bytes, trust_of

BUNDLE = bundle_bytes()
RELEASE = release_bytes(BUNDLE, "ab")


@pytest.mark.parametrize(
    ("trusted", "threshold", "signers", "accepted"),
    [
        ("a", 1, "a", True),
        ("b", 1, "b", True),
        ("a", 1, "", False),
        ("a", 1, "c", False),
        ("", 1, "a", False),
        # A rotation from a to b: jobs with any of the three trust files take what both signed.
        ("a", 1, "ab", True),
        ("ab", 1, "ab", True),
        ("b", 1, "ab", True),
        ("ab", 1, "a", True),
        ("a", 1, "b", False),
        ("b", 1, "a", False),
        # Two of three, and then d in place of a.
        ("abc", 2, "ab", True),
        ("abc", 2, "bc", True),
        ("abc", 2, "abc", True),
        ("abc", 2, "a", False),
        ("abc", 2, "ad", False),
        ("bcd", 2, "ab", False),
        ("bcd", 2, "abd", True),
        ("abc", 3, "ab", False),
        ("ab", 3, "abc", False),
        ("aa", 2, "a", False),  # one key under two ids
    ],
)
def test_step_2_rotations_and_thresholds(shelf, trusted, threshold, signers, accepted):
    write_trust(shelf.trust, trust_of(trusted, threshold))
    shelf.stock(signers=signers)
    if accepted:
        assert limit_of(shelf.load()) == 100
    else:
        with pytest.raises(UntrustedBundle, match=f"needs {threshold}"):
            shelf.load()


def test_step_2_one_key_counts_once_however_it_signs_or_is_spelt():
    envelope = read_envelope(release_bytes(BUNDLE, "b"))
    r, s = utils.decode_dss_signature(envelope.signatures[0].sig)
    order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
    others = (Signature(envelope.signatures[0].sig, "a"), Signature(utils.encode_dss_signature(r, order - s), "c"))
    point = KEYS["b"].public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)
    der = bytes.fromhex("3039301306072a8648ce3d020106082a8648ce3d030107032200") + point
    compressed = f"-----BEGIN PUBLIC KEY-----\n{base64.encodebytes(der).decode()}-----END PUBLIC KEY-----\n"
    trust = trust_of("ab", 2)
    trust = replace(trust, keys=(*trust.keys, TrustedKey("again", compressed)))
    with pytest.raises(UntrustedBundle, match="from 1 of"):
        authenticate(canonical(replace(envelope, signatures=envelope.signatures + others)), trust, "stable")


def resigned(old, new):
    envelope = read_envelope(RELEASE)
    assert old in envelope.payload or old == envelope.payload_type.encode()
    changed = replace(envelope, payload=envelope.payload.replace(old, new), signatures=())
    changed = replace(changed, payload_type=changed.payload_type.replace(old.decode(), new.decode()))
    return canonical(signed(changed, [KEYS["a"]]))


@pytest.mark.parametrize(
    ("release", "complaint"),
    [
        pytest.param(RELEASE + b" " * limits.RELEASE_BYTES, "larger than 1 MiB", id="1-oversized"),
        pytest.param(b"", "in place of a signed release", id="1-empty"),
        pytest.param(b'{"x":' + b"[" * 200_000, "in place of a signed release", id="1-nested"),
        pytest.param(resigned(b"application/vnd.in-toto+json", b"text/plain"), "type or format", id="3-payload"),
        pytest.param(resigned(b"Statement/v1", b"Statement/v2"), "type or format", id="3-statement"),
        pytest.param(resigned(b"release:v1", b"release:v2"), "type or format", id="3-predicate"),
        pytest.param(resigned(b'"channel"', b'"notBefore":1,"channel"'), "notBefore", id="3-key"),
        pytest.param(resigned(b'"sha256":"', b'"sha256":"../'), "not a release", id="3-path"),
        pytest.param(release_bytes(BUNDLE, workspace="theirs"), "workspace theirs", id="4-workspace"),
        pytest.param(release_bytes(BUNDLE, channel="canary"), "channel `canary`", id="4-channel"),
        pytest.param(release_bytes(BUNDLE, expires=1), "expired at 1970", id="6-expired"),
    ],
)
def test_a_bad_release_is_refused_and_raises_no_floor(shelf, release, complaint):
    shelf.stock()
    shelf.release.write_bytes(release)
    with pytest.raises(UntrustedBundle, match=complaint):
        shelf.load()
    assert state.read_floor("ours", "stable") is None


def test_step_5_an_older_release_or_a_rival_is_refused(shelf):
    shelf.stock(sequence=20)
    shelf.load()
    shelf.stock(sequence=20, signers="ab")  # other signatures, but the same statement
    shelf.load()
    shelf.stock(sequence=19)
    with pytest.raises(UntrustedBundle, match="19, below 20"):
        shelf.load()
    shelf.stock(5, sequence=20)
    with pytest.raises(UntrustedBundle, match="different release"):
        shelf.load()


def test_step_5_a_rival_accepted_by_another_process_meanwhile_is_noticed(shelf, monkeypatch):
    shelf.stock()
    decode = verification.decode_bundle
    monkeypatch.setattr(
        verification, "decode_bundle", lambda data: state.raise_floor("ours", "stable", Floor(10, "x")) and decode(data)
    )
    with pytest.raises(UntrustedBundle, match="different release"):
        shelf.load()


def test_step_5_min_sequence_protects_a_new_machine(shelf):
    shelf.stock(sequence=10)
    write_trust(shelf.trust, trust_of(min_sequence={"stable": 11}))
    with pytest.raises(UntrustedBundle, match="below 11"):
        shelf.load()
    write_trust(shelf.trust, trust_of(min_sequence={"stable": 10, "canary": 99}))
    assert limit_of(shelf.load()) == 100


def test_step_5_a_newer_canary_does_not_block_stable(shelf):
    shelf.stock(1, sequence=10)
    shelf.stock(2, sequence=99, channel="canary")
    assert [limit_of(shelf.load(channel=name)) for name in ("canary", "stable")] == [2, 1]


def test_step_5_only_a_fully_accepted_release_raises_the_floor(shelf):
    shelf.stock(2, sequence=99)
    shelf.bundle.write_bytes(b"{}")
    with pytest.raises(UntrustedBundle):
        shelf.load()
    shelf.stock(1, sequence=10)
    assert limit_of(shelf.load()) == 1


def test_step_6_a_release_expires_at_its_second():
    release = authenticate(release_bytes(BUNDLE, expires=500), trust_of(), "stable")
    require_current(release, trust_of(), None, 499.9)
    with pytest.raises(UntrustedBundle, match="expired"):
        require_current(release, trust_of(), None, 500)


def test_step_7_a_demanded_digest_skips_no_check(shelf):
    shelf.stock()
    assert shelf.load(digest=f"sha256:{digest_of(BUNDLE).upper()}").digest == digest_of(BUNDLE)
    for other in ("f" * 64, "", digest_of(BUNDLE)[:12]):
        with pytest.raises(UntrustedBundle, match="names the bundle"):
            shelf.load(digest=other)
    for fields in ({"signers": "c"}, {"sequence": 9}, {"sequence": 11, "expires": int(time.time()) - 1}):
        shelf.stock(**fields)
        with pytest.raises(UntrustedBundle):
            shelf.load(digest=digest_of(BUNDLE))


def test_step_7_an_oversized_bundle_is_refused(shelf):
    shelf.stock()
    os.truncate(shelf.bundle, 8 * limits.BUNDLE_BYTES)
    with pytest.raises(UntrustedBundle, match="larger than 128 MiB"):
        shelf.load()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [(b'"format":1', b'"format":2', "has format 2"), (b'"id":', b'"unless":1,"id":', "unless")],
)
def test_step_8_a_signed_bundle_with_what_is_not_known_is_refused(shelf, old, new, complaint):
    shelf.stock(bundle=BUNDLE.replace(old, new))
    with pytest.raises(UntrustedBundle, match=complaint):
        shelf.load()


@pytest.mark.parametrize("fault", ["one byte", "wrong key", "no signature"])
def test_no_rule_is_parsed_before_the_last_step(shelf, monkeypatch, fault):
    monkeypatch.setattr(verification, "decode_bundle", lambda data: pytest.fail("rules were parsed"))
    shelf.stock(signers={"one byte": "a", "wrong key": "c", "no signature": ""}[fault])
    if fault == "one byte":
        shelf.bundle.write_bytes(BUNDLE.replace(b"100", b"900"))
    with pytest.raises(UntrustedBundle):
        shelf.load()


@st.composite
def mutated(draw, data):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        flipped = st.integers(0, 7).map(lambda bit, at=data[start : start + 1]: bytes(each ^ 1 << bit for each in at))
        new = draw(flipped | st.binary(max_size=4) | st.sampled_from([b" ", b'"', b"null", b"\\ud800", b"=", b"{}"]))
        data = data[:start] + new + data[start + draw(st.sampled_from([0, 1, 1, 4, 10_000])) :]
    return data


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4) | st.sampled_from(list(json.loads(RELEASE).values())),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["sig", "keyid"]), inner),
    max_leaves=3,
)
RELEASES = st.one_of(
    mutated(RELEASE),
    mutated(read_envelope(RELEASE).payload).map(lambda new: canonical(replace(read_envelope(RELEASE), payload=new))),
    st.builds(  # a repeated key, which two parsers may read differently
        lambda key, value: RELEASE[:-1] + b"," + json.dumps({key: value}).encode()[1:],
        st.sampled_from(list(json.loads(RELEASE))),
        VALUES,
    ),
)


def accept(release, bundle):
    found = authenticate(release, trust_of("ab", 2), "stable")
    require_current(found, trust_of("ab", 2), None, 0)
    return found.statement, open_bundle(found, bundle)


@settings(max_examples=250)
@given(st.tuples(RELEASES, st.just(BUNDLE)) | st.tuples(st.just(RELEASE), mutated(BUNDLE)))
def test_no_mutation_is_accepted_with_other_content(pair):
    try:
        found = accept(*pair)
    except UntrustedBundle:
        return
    assert (found, pair[1]) == (accept(RELEASE, BUNDLE), BUNDLE)


@settings(max_examples=150)
@given(mutated(read_envelope(RELEASE).payload), mutated(BUNDLE), mutated(canonical(trust_of("ab"))))
def test_even_signed_nonsense_raises_only_our_errors(payload, bundle, trust):
    release = canonical(signed(replace(read_envelope(RELEASE), payload=payload), [KEYS["a"], KEYS["b"]]))
    for attempt in (
        lambda: accept(release, BUNDLE),
        lambda: accept(release_bytes(bundle, "ab"), bundle),
        lambda: decode_trust(trust),
    ):
        try:
            assert attempt()
        except UntrustedBundle as error:
            assert str(error)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"threshold": 1', '"threshold": 0'),
        ('"threshold": 1', '"threshold": true'),
        ('"threshold": 1', '"threshold": 2, "threshold": 1'),
        ('"threshold": 1', '"threshold": 1, "minsequence": {}'),
        ('"threshold": 1', '"threshold": 1, "minSequence": {"Stable": 99}'),
        ('"format": 1', '"format": 2'),
        ("BEGIN PUBLIC", "BEGIN"),
    ],
)
def test_a_doubtful_trust_file_is_refused(shelf, old, new):
    shelf.stock()
    shelf.trust.write_text(shelf.trust.read_text().replace(old, new))
    with pytest.raises(UntrustedBundle, match="not a trust file"):
        shelf.load()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trust_file_saved_on_windows_loads(shelf, encoding):
    shelf.stock()
    shelf.trust.write_text(shelf.trust.read_text(), encoding=encoding, newline="\r\n")
    assert limit_of(shelf.load()) == 100


def test_a_folder_that_gives_no_release_is_unavailable(shelf):
    with pytest.raises(rulesctl.SourceUnavailable, match="no release on the channel"):
        shelf.load()
    shelf.stock()
    shelf.bundle.unlink()
    with pytest.raises(rulesctl.SourceUnavailable, match="lacks the bundle"):
        shelf.load()
    os.mkfifo(shelf.bundle)
    with pytest.raises(rulesctl.SourceUnavailable, match="not a plain file"):
        shelf.load()
    with pytest.raises(rulesctl.Error, match="not a channel name"):
        shelf.load(channel="../stable")


def test_a_state_folder_that_cannot_be_used_stops_the_load(shelf, monkeypatch):
    shelf.stock()
    monkeypatch.setenv("RULESCTL_HOME", str(shelf.trust))
    with pytest.raises(rulesctl.Error, match="RULESCTL_HOME"):
        shelf.load()


def test_loading_a_folder_imports_nothing_for_servers_or_publishers(shelf):
    shelf.stock()
    code = "import rulesctl, sys; rulesctl.load(sys.argv[1], trust=sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, shelf.root, shelf.trust], text=True).split()
    assert not {"httpx2", "obstore", "filelock", "rulesctl.release"} & set(modules)
