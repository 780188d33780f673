"""Checking calls, side by side. Each engine has a process of its own, and they take turns."""

import gc
import logging
import multiprocessing
from contextlib import ExitStack
from statistics import median

import opa
import peers
from measure import Cost, peak_megabytes, seconds_for

_ROUNDS = 5
_TURN_SECONDS = 0.3  # at least, so that a quick engine is not timed on cold caches alone
_SLOW_SAMPLE = 120  # calls, for an engine that takes milliseconds on each


def _rulesctl(repo, with_job):
    import rulesctl

    bundle = rulesctl.load(f"{repo}-published", trust=f"{repo}/trust.json")
    if not with_job:
        evaluate = bundle.evaluate
        return lambda tool, input, output: (evaluate(tool, input).fired, evaluate(tool, input, output).fired)
    logging.getLogger("rulesctl").addHandler(logging.NullHandler())
    job = bundle.start_job(store=f"{repo}.db")
    return lambda tool, input, output: (job.before(tool, input).fired, job.after(tool, input, output).fired)


def _both_checkpoints(checks):
    def check(tool, input, output):
        before, after = checks.get((tool, "before")), checks.get((tool, "after"))
        return before({"input": input}) if before else [], after({"input": input, "output": output}) if after else []

    return check


def _serve(pipe, name, repo, groups, calls):
    with ExitStack() as stack:
        process = "self"
        if name.startswith("rulesctl"):
            check = _rulesctl(f"{repo}-expr" if name == "rulesctl expr" else repo, with_job=name == "rulesctl job")
        elif name == "OPA":
            server, check_for = stack.enter_context(opa.server(f"{repo}-rego"))
            check, process = _both_checkpoints({key: check_for(*key) for key in groups}), server.pid
        else:
            prepare = peers.IN_PROCESS.get(name, peers.case_sensitive)
            check = _both_checkpoints({key: prepare(rules, key[1]) for key, rules in groups.items()})
        sample = calls[:: max(1, len(calls) // _SLOW_SAMPLE)]
        slow = min(seconds_for(lambda: [check(*call) for call in sample]) for _ in range(2)) > 0.003 * len(sample)
        numbered = list(enumerate(calls))[:: max(1, len(calls) // _SLOW_SAMPLE) if slow else 1]
        pipe.send({number: [sorted(fired) for fired in check(*call)] for number, call in numbered})
        timed = [call for _, call in numbered]
        gc.freeze()

        def one_round():
            for tool, input, output in timed:
                check(tool, input, output)

        while pipe.recv():
            passes = [seconds_for(one_round)]
            while sum(passes) < _TURN_SECONDS:
                passes.append(seconds_for(one_round))
            pipe.send(sum(passes) / len(passes) / len(timed))
        pipe.send(peak_megabytes(process))


def compare(repo, groups, calls, names):
    """Each engine's cost for one call, both checkpoints. It exits unless all fire the same rules."""
    context, pipes, fired = multiprocessing.get_context("spawn"), {}, {}
    calls = [(call["tool"], call["input"], call["output"]) for call in calls]
    needs_plain = any(name in peers.CASE_SENSITIVE for name in names)
    for name in [*names, *["case-sensitive"] * needs_plain]:
        pipes[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, name, repo, None if "rulesctl" in name else groups, calls)).start()
        theirs.close()
        fired[name] = pipes[name].recv()
    times = {name: [] for name in names}
    try:
        for name in names:
            expected = fired["case-sensitive" if name in peers.CASE_SENSITIVE else "rulesctl"]
            if wrong := [number for number, each in fired[name].items() if each != expected.get(number, each)]:
                raise SystemExit(
                    f"{name} fires other rules on {len(wrong)} calls, the first being line {wrong[0] + 1}."
                )
        for _ in range(_ROUNDS):
            for name in names:
                pipes[name].send(True)
                times[name].append(pipes[name].recv())
    finally:
        memory = {name: pipe.send(False) or pipe.recv() for name, pipe in pipes.items()}
    return {name: Cost(median(times[name]), memory[name]) for name in names}
