"""The `rulesctl` program. A hook is started at each step of an agent, so it skips the rest of the command line."""

import os
import sys


def main() -> None:
    if "hook" in sys.argv:
        from rulesctl.hosts.hooks.command import hook_in

        if hook := hook_in(sys.argv[1:]):
            os._exit(hook())  # work that has stalled must not hold up the answer
    from rulesctl import cli

    cli.main(prog_name="rulesctl")


if __name__ == "__main__":
    main()
