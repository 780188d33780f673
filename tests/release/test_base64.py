"""DSSE lets a signer choose between standard and URL-safe base64."""

import json

import pytest

from rulesctl.bundle.verification import authenticate
from rulesctl.language.structs import canonical
from rulesctl.model.errors import UntrustedBundle
from rulesctl.release.keys import signed
from rulesctl.runtime.audit.seals import open_seal, unsigned_seal
from tests.release.support import KEYS, bundle_bytes, release_bytes, trust_of

WORKSPACE = "???>>>???>>>"  # its base64 has both of the characters that differ


def url_safe(data, padding="="):
    def respell(text):
        return text.replace("+", "-").replace("/", "_").replace("=", padding)

    envelope = json.loads(data)
    signatures = [each | {"sig": respell(each["sig"])} for each in envelope["signatures"]]
    return envelope | {"payload": respell(envelope["payload"]), "signatures": signatures}


@pytest.mark.parametrize("padding", ["=", ""])
def test_either_spelling_is_the_same_release(padding):
    data, trust = release_bytes(bundle_bytes(), "ab", workspace=WORKSPACE), trust_of("ab", 2)
    trust = type(trust)(1, WORKSPACE, 2, trust.keys)
    envelope = url_safe(data, padding)
    assert {"-", "_"} <= set(envelope["payload"])
    assert authenticate(json.dumps(envelope).encode(), trust, "stable").name == authenticate(data, trust, "stable").name


def test_a_signature_spelt_twice_counts_once():
    data = release_bytes(bundle_bytes())
    envelope = json.loads(data)
    envelope["signatures"] += url_safe(data, "")["signatures"]
    with pytest.raises(UntrustedBundle, match="from 1 of the trusted keys"):
        authenticate(json.dumps(envelope).encode(), trust_of("ab", 2), "stable")


@pytest.mark.parametrize("sig", ["A", "AA AA", "AAAé", "AA==AA==", 5])
def test_what_is_not_base64_is_refused(sig):
    envelope = json.loads(release_bytes(bundle_bytes())) | {"signatures": [{"sig": sig}]}
    with pytest.raises(UntrustedBundle, match="in place of a signed release"):
        authenticate(json.dumps(envelope).encode(), trust_of(), "stable")


def test_a_seal_may_be_url_safe():
    data = canonical(signed(unsigned_seal({}, [KEYS["a"].public_key()]), [KEYS["a"]]))
    assert open_seal(json.dumps(url_safe(data, "")).encode(), trust_of()) == open_seal(data, trust_of())
