"""The real agents, each started with only loopback, an environment of our making, a new home folder and a dummy key."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.hosts.agents import scripted_model
from tests.support import program

URL = f"http://127.0.0.1:{scripted_model.PORT}"
INSTALLED = Path(sys.prefix).parent / ".tools/agents/node_modules/.bin"  # by .ci/run, beside the environment


class Session(NamedTuple):
    requests: list  # everything that the model was sent
    unused: list  # the steps of the script that it was never asked for
    printed: str


class Program:
    """`project` is the folder that it works in, and `servers` are its MCP servers."""

    name = binary = ""

    def __init__(self, folder, servers=None):
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        self.servers, self.launches = servers or {}, 0
        self.path = program(self.binary, INSTALLED)
        self.home.mkdir()
        self.project.mkdir()

    def write(self, path, content):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, prompt, script, *flags):
        self.launches += 1
        arguments, variables = self.start(prompt, list(flags))
        environment = {"HOME": str(self.home), "PATH": f"{Path(program('node')).parent}:/usr/bin:/bin"} | variables
        environment |= {
            "SHELL": "/bin/bash",
            "TMPDIR": str(self.folder / "tmp"),
            "RULESCTL_HOME": os.environ["RULESCTL_HOME"],
        }
        environment |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
        (self.folder / "tmp").mkdir(exist_ok=True)
        plan, record = self.folder / "plan.json", self.folder / "record.json"
        about = {"name": f"{self.launches}x", "ip": program("ip", "/usr/sbin:/sbin:/usr/bin"), "seconds": 150}
        plan.write_text(
            json.dumps(about | {"command": [self.path, *arguments], "environment": environment, "script": script})
        )
        isolated = [program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
        subprocess.run(
            [*isolated, sys.executable, scripted_model.__file__, plan, record], cwd=self.project, env={}, check=True
        )
        for address in Path(os.environ["RULESCTL_HOME"]).glob("hooks/*.socket"):
            address.unlink(missing_ok=True)  # which ends the hook's resident process
        return Session(**json.loads(record.read_text()))


class ClaudeCode(Program):
    name, binary, look_up = "claude-code", "claude", "mcp__shop__look_up"

    def start(self, prompt, flags):
        tools = ",".join(["Bash", "Read", "Edit", "Write", "Skill", *(f"mcp__{name}" for name in self.servers)])
        flags += ["--allowedTools", tools]
        return [
            "-p",
            prompt,
            "--permission-mode",
            "default",
            "--mcp-config",
            json.dumps({"mcpServers": self.servers}),
            *flags,
        ], {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def shell(self, command):
        return "Bash", {"command": command}


class Codex(Program):
    name = binary = "codex"
    look_up = "mcp__shop/look_up"

    def start(self, prompt, flags):
        lines = ['model = "gpt-5.5"', 'model_provider = "scripted"', 'sandbox_mode = "danger-full-access"']
        lines += ["[model_providers.scripted]", 'name = "Scripted"', f'base_url = "{URL}/v1"', 'env_key = "KEY"']
        lines += [f'[projects."{self.project}"]', 'trust_level = "trusted"']
        # With no network, Codex would wait for these for seven seconds before it exits.
        lines += ["[analytics]", "enabled = false", "[features]", "plugins = false"]
        for name, server in self.servers.items():
            lines += [
                f"[mcp_servers.{name}]",
                "required = true",
                'default_tools_approval_mode = "approve"',
                *(f"{key} = {json.dumps(value)}" for key, value in server.items()),
            ]
        self.write(".codex/config.toml", "\n".join(lines))
        # The flag stands for the user, who trusts a new hook in `/hooks`.
        return ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", *flags, prompt], {"KEY": "dummy"}

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000}


class Gemini(Program):
    name = binary = "gemini"
    look_up = "mcp_shop_look_up"

    def start(self, prompt, flags):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "mcpServers": self.servers,
        }
        self.write(".gemini/settings.json", settings)
        self.write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        return ["-p", prompt, "--model", "gemini-2.5-pro", "--yolo", *flags], {
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def shell(self, command):
        return "run_shell_command", {"command": command}


class Copilot(Program):
    name = binary = "copilot"
    look_up = "shop-look_up"

    def start(self, prompt, flags):
        servers = {name: server | {"tools": ["*"]} for name, server in self.servers.items()}
        self.write(".copilot/mcp-config.json", {"mcpServers": servers})
        return ["-p", prompt, *flags], {
            "COPILOT_PROVIDER_BASE_URL": URL,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_PKG_CACHE_HOME": str(self.folder.parent / "copilot"),  # so it unpacks itself once for all tests
            "COPILOT_OFFLINE": "true",
            "COPILOT_ALLOW_ALL": "true",
        }

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}
