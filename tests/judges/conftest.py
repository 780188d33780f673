import pytest

from tests.judges.chat_server import ChatServer
from tests.runtime.conftest import start  # noqa: F401


@pytest.fixture
def chat(repo):
    """A Chat Completions server on loopback. controller.yaml points to it, and `chat.set_up` changes that file."""
    with ChatServer() as server:
        usual = {"kind": "Controller", "provider": "openai", "baseUrl": server.url, "model": "m", "timeoutSeconds": 30}
        server.set_up = lambda **keys: repo.write("controller.yaml", usual | keys)
        server.set_up()
        yield server
