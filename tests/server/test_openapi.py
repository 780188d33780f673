"""Schemathesis holds the server to its own OpenAPI document."""

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support import trials

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.mark.parametrize(("tag", "name"), [("jobs", "any-agent"), ("people", "manager")])
def test_generated_requests_get_documented_answers(served, tag, name):
    schema = schemathesis.openapi.from_dict(served.ask(name, "GET", "/v1/openapi.json").json())
    schema.validate()
    (job, pause), succeeded = served.pause(), set()
    known = {"tool": "pay", "run": job.run_id, "id": pause.checkpoint_id}
    operations = [each.ok() for each in schema.include(tag=tag).get_all_operations()]

    def exercise(operation):
        @settings(max_examples=trials(10), phases=[Phase.generate])
        @given(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]), st.booleans())
        def run(case, unknown):
            if not unknown:  # most made-up names lead no further than a 404
                case.path_parameters = {key: known[key] for key in case.path_parameters or ()}
                if isinstance(case.body, dict) and "checkpoint" in case.body:
                    case.body |= {"checkpoint": known["id"], "timeout": 0}
            headers = {"Authorization": f"Bearer {served.token(name)}"}
            if case.call_and_validate(base_url=served.url, headers=headers, checks=CHECKS).status_code == 200:
                succeeded.add(operation.label)

        run()

    for operation in operations:
        if operation.label.endswith("finish"):  # which a paused step would hold up
            known["run"] = served.client().start_job("shop").run_id
        exercise(operation)
    assert succeeded == {operation.label for operation in operations}
