"""The `rulesctl` program. A hook is started at each step of an agent, so it skips the rest of the command line."""

import gc
import os
import sys


def main() -> None:
    # Imports and commands build many small objects and few cycles, so frequent collections would only cost time.
    gc.set_threshold(200_000)
    if "hook" in sys.argv:
        from rulesctl.hosts.hooks.command import hook_in

        if hook := hook_in(sys.argv[1:], with_resident=True):
            os._exit(hook())  # work that has stalled must not hold up the answer
    from rulesctl import cli

    try:
        cli.main(prog_name="rulesctl")
    finally:
        gc.freeze()  # Python's last collection would spend half a second freeing 10,000 rules, just before it exits


if __name__ == "__main__":
    main()
