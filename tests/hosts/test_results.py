"""Rules about a tool's fields, wherever an MCP result keeps its data."""

import base64
import json
import re
from functools import partial

import jsonschema
import pytest

from rulesctl.engine.checker import decision_for
from rulesctl.hosts.mcp.results import from_output, walk_result
from rulesctl.hosts.mcp.schemas import loosened
from rulesctl.hosts.tool_output import ToolOutput, as_text
from rulesctl.model.errors import PayloadError
from rulesctl.model.settings import Controls
from rulesctl.runtime.jobs.host_needs import output_paths
from tests.hosts.world import FILTERED, KEY, PERSON, SSN
from tests.support import checker, field_rule, guardrail, rule

TEXT = json.dumps(PERSON, indent=2)


def text(value):
    return {"type": "text", "text": value}


def blob(data, **more):
    return {"type": "resource", "resource": {"uri": "a://b", "blob": base64.b64encode(data).decode(), **more}}


def read(result, *rules):
    return ToolOutput(result, partial(walk_result, paths=lambda: output_paths(checker(*rules), "pay")))


def wrapped(value):
    items = value if isinstance(value, list) else [value]
    return {"content": [text(as_text(each)) for each in items], "structuredContent": {"result": value}}


def through(result, *rules):
    reading = read(result, *rules)
    decision = decision_for(checker(*rules).check("pay", {}, reading.output), Controls())
    return reading.filtered(decision.output) if decision.outcome == "continue" else decision.outcome


def mask(field, pattern, replacement="#", id="mask"):
    return rule(id, mask={"field": field, "pattern": pattern, "with": replacement})


PLACES = {
    "text": {"content": [text(TEXT)]},
    "text beside prose": {"content": [text("Found one."), text(TEXT)]},
    "structured": {"content": [], "structuredContent": PERSON},
    "both": {"content": [text(TEXT)], "structuredContent": PERSON},
    "wrapped text": {"content": [text(TEXT)], "structuredContent": {"result": TEXT}},
    "wrapped object": {"content": [text(TEXT)], "structuredContent": {"result": PERSON}},
    "wrapped list": {"content": [text(TEXT)] * 2, "structuredContent": {"result": [PERSON] * 2}},
    "resource": {"content": [{"type": "resource", "resource": {"uri": "a://b", "text": TEXT}}]},
    "look-alike key": {"content": [text("Ada") | {"Text": TEXT}]},
    "a record that looks like a block": {"content": [{"type": "image", **PERSON}]},
    "meta": {"content": [], "_meta": {"app/raw": PERSON}},
}


@pytest.mark.parametrize("result", PLACES.values(), ids=PLACES)
def test_fields_are_found_and_removed(result):
    filtered = json.dumps(through(result, rule(remove=["output.ssn", "output.**.dob"])))
    assert SSN not in filtered and "1815" not in filtered and "Anne" in filtered
    assert through(result, rule(check={"field": "output.ssn", "equals": SSN})) == "stop"
    assert through(result, rule(check={"field": "output.ssn", "equals": "other"})) is result
    assert "Ada" not in json.dumps(through(result, rule(remove=["output"])))


def test_text_in_a_blob_is_read():
    [block] = through({"content": [blob(TEXT.encode())]}, rule(remove=["output.ssn", "output.**.dob"]))["content"]
    assert json.loads(base64.b64decode(block["resource"]["blob"])) == FILTERED
    with pytest.raises(PayloadError, match="not UTF-8"):
        read({"content": [blob(TEXT.encode("utf-16"), mimeType="text/plain")]})


def test_media_passes_unless_the_whole_output_is_removed():
    result = {"content": [{"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}, text(KEY)]}
    assert through(result, mask("output", KEY))["content"] == [result["content"][0], text("#")]
    assert through(result, rule(remove=["output"]))["content"][0]["data"] == ""


@pytest.mark.parametrize("place", ["wrapped text", "wrapped object", "wrapped list"])
@pytest.mark.parametrize("roots", [["output"], ["output.result"], ["output", "output.result"]])
def test_a_wrapped_value_answers_to_both_paths_and_leaves_no_copy(place, roots):
    filter = rule(remove=[f"{root}.{field}" for root in roots for field in ("ssn", "family.dob")])
    filtered = through(PLACES[place], filter)
    assert json.loads(filtered["content"][0]["text"]) == FILTERED
    stored = checker(filter).check("pay", {}, read(PLACES[place], filter).output).filtered_output
    assert SSN not in str([filtered, stored]) and "1815" not in str([filtered, stored])


def test_a_filter_that_would_miss_a_copy_withholds_the_result():
    reader = rule("reader", check={"field": "output.result.name", "equals": "Eve"})
    with pytest.raises(PayloadError, match="the filter `r` covers only one"):
        through(PLACES["wrapped list"], rule(remove=["output.ssn"]), reader)
    assert through(PLACES["wrapped list"], rule(remove=["output.elsewhere"]), reader) is PLACES["wrapped list"]
    assert SSN not in str(through(PLACES["wrapped list"], rule(remove=["output.ssn"]), reader | {"status": "shadow"}))


def test_a_wildcard_passes_through_the_wrapper():
    assert SSN not in str(through(PLACES["wrapped list"], rule(remove=["output.*.ssn"])))
    assert SSN not in str(through(wrapped(SSN), mask("output.*", SSN)))


CHECKS = [
    {"field": "output.name", "isEmpty": True},
    {"field": "output.other", "isEmpty": True},
    {"field": "output.ssn", "equals": SSN},
    {"field": "output", "contains": "Anne"},
    {"count": "output", "greaterThan": 2},
    {"count": "output", "equals": 2},
]


@pytest.mark.parametrize("value", [[PERSON] * 3, [PERSON] * 2, [], ["a"] * 3, PERSON, TEXT, repr(PERSON), "", 5, None])
def test_an_envelope_changes_no_outcome(value):
    results = [wrapped(value)]
    if value in ([PERSON] * 3, [PERSON] * 2):
        link = {"type": "resource_link", "name": "more", "uri": "a://b", "description": "The rest", "size": 3}
        results.append({"content": [text("Found these."), text(json.dumps(value)), link]})
    for each in [*(rule(check=check) for check in CHECKS), rule(remove=["output.ssn"])]:
        direct = decision_for(checker(each).check("pay", {}, value), Controls()).outcome
        for result in results:
            came = through(result, each)
            assert (came if isinstance(came, str) else "continue") == direct, each


def test_prose_beside_records_is_filtered_in_its_place():
    result = {"content": [text(f"See {KEY}"), text(json.dumps([PERSON] * 2)), text("Done"), text(TEXT)]}
    filtered = through(result, rule(remove=["output.ssn", "output.**.dob"]), mask("output", KEY))
    expected = ["See #", json.dumps([FILTERED] * 2), "Done", json.dumps(FILTERED)]
    assert [block["text"] for block in filtered["content"]] == expected


@pytest.mark.parametrize("key", ["id", "name", "size", "url", "detail", "text"])
def test_each_field_of_a_record_that_looks_like_a_block_is_found(key):
    result = {"content": [{"type": "file", "path": "a", key: SSN}]}
    assert SSN not in str(through(result, rule(remove=[f"output.{key}"])))
    assert SSN not in str(through({"content": [{"type": "file", key: SSN}]}, mask("output", SSN)))


def test_a_wrapped_plain_value_answers_to_every_spelling():
    number = {"content": [text("5")], "structuredContent": {"result": 5}}
    assert through(number, guardrail(rules=[field_rule("output", value=4, source="output")])) == "stop"
    assert through(number, guardrail(rules=[field_rule("output", value=5, source="output")])) is number
    assert through(number, rule(check={"field": "output.result", "isEmpty": True})) is number
    prose = {"content": [text("a b c")], "structuredContent": {"result": "a b c"}}
    filtered = through(prose, mask("output", "a"), mask("output.result", "b", id="other"))
    assert filtered == {"content": [text("# # c")], "structuredContent": {"result": "# # c"}}


def test_text_that_repeats_structured_content_is_shown_once():
    assert read(PLACES["both"]).output == PERSON


@pytest.mark.parametrize("place", ["both", "wrapped object", "wrapped list", "wrapped text"])
def test_structured_content_is_rebuilt_from_the_store(place):
    schema = {"properties": {key: {} for key in PLACES[place]["structuredContent"]}}
    rebuilt = from_output(read(PLACES[place]).output, schema)["structuredContent"]
    assert rebuilt == PLACES[place]["structuredContent"]


def test_a_loosened_schema_takes_whatever_filters_leave():
    card = {"type": "object", "properties": {"kind": {"const": "card"}, "number": {"type": "integer"}}}
    properties = {"required": {"type": "string", "pattern": "^x"}, "way": {"oneOf": [{"$ref": "#/$defs/card"}, {}]}}
    schema = {"type": "object", "properties": properties, "required": ["required"], "$defs": {"card": card}}
    loose = loosened(schema)
    jsonschema.validate({"way": {"number": "[card]"}}, loose)
    jsonschema.validate({"required": "[masked]"}, loose)
    assert loose["properties"]["required"] == {"type": "string"}


FILE = blob(json.dumps(PERSON | {"key": KEY}).encode(), mimeType="application/octet-stream")
ENCODED = FILE["resource"]["blob"]
HOLDERS = {
    "structured": {"content": [FILE]},
    "JSON text": json.dumps({"content": [FILE]}),
    "JSON among words": f"Found {json.dumps(FILE)} there",
    "JSON in JSON": json.dumps({"result": json.dumps([FILE])}),
    "an image's data": {"type": "image", "mimeType": "image/svg+xml", "data": ENCODED},
    "a data URL": {"url": f"data:text/plain;base64,{ENCODED}"},
    "a stated encoding": {"encoding": "base64", "content": ENCODED},
}


@pytest.mark.parametrize("data", HOLDERS.values(), ids=HOLDERS)
def test_an_encoded_file_is_filtered_in_any_host_s_data(data):
    reading = ToolOutput(data, lambda result, visit: visit(result))
    assert reading.filtered(reading.output) is data
    rules = checker(mask("output", KEY), rule(remove=["output.ssn", "output.**.dob"]))
    stored = rules.check("pay", {}, reading.output).filtered_output
    [found] = re.findall(r"eyJ[\w+/=]+", filtered := as_text(reading.filtered(stored)))
    assert json.loads(base64.b64decode(found)) == FILTERED | {"key": "#"}
    assert filtered == as_text(data).replace(ENCODED, found)
    assert ENCODED not in str(stored)


@pytest.mark.parametrize("spelling", [r"\\u0069mage", r"\u005cu0069mage", r"\u005Cu0069mage"])
def test_an_encoded_file_is_found_however_nested_json_escapes_its_type(spelling):
    data = json.dumps([json.dumps({"type": "image", "data": ENCODED})]).replace("image", spelling)
    assert SSN in str(ToolOutput(data, lambda result, visit: visit(result)).output)


def test_data_that_only_looks_encoded_is_left_to_the_rules():
    data = {
        "blob": "3b18e512dba79e4c8300dd08aeb37f8e728b8dad",
        "data": "SGVsbG8=",
        "file": {"type": "file", "data": "a b!"},
    }
    assert ToolOutput(data, lambda result, visit: visit(result)).output is data


@pytest.mark.parametrize("fields", [{}, {"path": "ada.json"}], ids=["alone", "among others"])
@pytest.mark.parametrize("field", ["output.ssn", "output.content.ssn"])
def test_a_field_that_repeats_the_text_is_filtered_with_it(fields, field):
    result = {"content": [text(TEXT)], "structuredContent": {"content": TEXT, **fields}}
    filtered = through(result, rule(remove=[field]))
    assert filtered["structuredContent"] == {"content": filtered["content"][0]["text"], **fields}
    assert SSN not in str(filtered) and "Ada" in filtered["content"][0]["text"]
