import json

import pytest

from rulesctl.judges import judge
from rulesctl.model.settings import Controller
from tests.judges.helpers import ask, verdicts
from tests.support import judged, model_rules

DENSE = pytest.mark.parametrize("phrase", ["我们会全额退还给您。", "ご注文は明日届きます", "🙂🙃" * 5])


def ask_jev(controller, documents, text):
    return judge(Controller(base_url=controller.url), model_rules(*documents), "reply", {"input": {"text": text}})


@DENSE
def test_a_chat_models_context_holds_less_of_dense_text(chat, phrase):
    [result] = ask(chat.url, text=phrase * 400)
    assert result.verdict == "failed" and "might not fit" in result.detail and chat.requests == []
    assert verdicts(chat.url, text="Thank you " * 400) == verdicts(chat.url, text=phrase * 50) == ["pass"]
    assert verdicts(chat.url, text=phrase * 400, context_tokens=32_768) == ["pass"]


@DENSE
def test_so_does_jevs(controller, phrase):
    [result] = ask_jev(controller, [judged()], phrase * 3300)
    assert result.verdict == "failed" and "might not fit" in result.detail and controller.requests == []
    for text in ("Thank you " * 12_000, "Благодарю " * 6000, phrase * 1500):
        assert ask_jev(controller, [judged()], text)[0].verdict == "pass"


def test_a_question_that_does_not_fit_beside_the_step_fails_alone(controller, chat):
    long = {"question": "これは秘密ですか。" * 200}
    results = ask_jev(controller, [judged("long", check=long), judged("short")], "文" * 31_000)
    assert [each.verdict for each in results] == verdicts(chat.url, long, {}) == ["failed", "pass"]
    assert list(controller.requests[0]["questions"]) == ["short"]


def test_many_questions_are_split_to_fit_jevs_budget(controller):
    documents = [judged(f"j{at}", check={"question": "这是秘密吗" * 200}) for at in range(70)]
    controller.answers = {"j69": {"noul": 1}}
    assert [each.verdict for each in ask_jev(controller, documents, "文" * 30_000)] == ["pass"] * 69 + ["violation"]
    assert sorted(name for each in controller.requests for name in each["questions"]) == sorted(
        each["id"] for each in documents
    )
    assert all(len(json.dumps(each, ensure_ascii=False)) < 64_000 for each in controller.requests)
    assert len(controller.requests) == 4
