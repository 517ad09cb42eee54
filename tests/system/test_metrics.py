"""/metrics, read as text. tests/service has Prometheus itself."""

import os
import re
import shutil
import urllib.request

from tests.system.harness import NOBODY, as_user, wait_until


def config(users=None, more=""):
    return f"[metrics]\nlisten = 'localhost:0'\nusers = {users or [str(os.geteuid())]}\n{more}"


def scrape(daemon):
    url = f"http://127.0.0.1:{daemon.port_of('/metrics')}/metrics"
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()


def total(text, name, **labels):
    lines = re.findall(rf"^{name}(?:{{(.*)}})? (\S+)$", text, re.M)
    return sum(
        float(value) for has, value in lines if all(f'{k}="{v}"' in has for k, v in labels.items())
    )


def scrape_with(daemon, calls, **labels):
    name = "opstat_op_duration_seconds_count"
    return wait_until(lambda: total(text := scrape(daemon), name, **labels) >= calls and text)


def test_counts_add_up_over_processes_and_never_fall(machine):
    daemon = machine.start_daemon(config=config())
    served = 0
    for _ in range(2):
        server = machine.start_server()
        for requests in (3, 4):
            server.serve(requests)
            served += requests
            text = scrape_with(daemon, served, op="request")
            assert (
                total(
                    text,
                    "opstat_op_events_total",
                    op="request",
                    event="page-faults",
                    method="exact",
                )
                == 100 * served
            )
        server.finish()
    text = scrape_with(daemon, 2, op="serving")
    processes = machine.listed().values()
    for name, event, unit in (
        ("events_total", "page-faults", 1),
        ("cpu_seconds_total", "task-clock", 1e9),
    ):
        parts = (
            total(text, f"opstat_{part}_{name}", **({"event": event} if unit == 1 else {}))
            for part in ("op", "rest")
        )
        assert abs(sum(parts) * unit - sum(process["total"][event] for process in processes)) < 1
    assert total(text, "opstat_inference_duration_seconds_count") == 12
    assert total(text, "opstat_op_duration_seconds_bucket", op="request", le="1e-06") == 0
    assert total(text, "opstat_op_duration_seconds_bucket", op="request", le="10") == 14
    for event in next(iter(processes))["events"]:
        assert total(text, "opstat_event_available", event=event["name"]) == event["available"]
        assert event["available"] or f'method="exact",event="{event["name"]}"' not in text


def test_a_sampled_count_has_the_variance_of_its_interval(machine):
    daemon = machine.start_daemon(mode="sampled", config=config())
    program = machine.start("scenarios", "turns-faulting", 1, 2000)
    program.finish()
    wait_until(lambda: not machine.listed()[program.pid]["running"])
    faults = machine.report(program).ops["first"]["counters"]["page-faults"]
    text = scrape_with(daemon, 2000, op="first")
    variance = total(text, "opstat_op_events_variance_total", op="first", event="page-faults")
    assert faults["method"] == "sampled"
    assert abs(1.96 * variance**0.5 - faults["error"]) <= 1


def test_it_shows_only_the_named_users(machine):
    daemon = machine.start_daemon(config=config(["nobody"]))
    machine.call("scenarios", "nested", **as_user(NOBODY - 1))
    machine.call("scenarios", "recursion", **as_user(NOBODY))
    text = scrape_with(daemon, 3, user="nobody")
    assert "inner" not in text and total(text, "opstat_config_last_reload_successful") == 1
    daemon.reload("[metrics")
    assert total(scrape(daemon), "opstat_config_last_reload_successful") == 0
    daemon.reload("metrics.listen = 'localhost:0'")
    assert "recursive" not in scrape(daemon)


def test_labels_are_bounded_and_nothing_is_lost(machine):
    daemon = machine.start_daemon(config=config(more="ops_per_user = 20"))
    machine.call("scenarios", "many-ops", 500, 1, input="")
    for _ in range(300):  # more than the daemon keeps of ended ones
        machine.call("scenarios", "recursion")
    text = scrape_with(daemon, 1400)
    assert total(text, "opstat_op_duration_seconds_count") == 1400
    assert len(re.findall("^opstat_op_duration_seconds_count", text, re.M)) <= 21
    assert total(text, "opstat_op_duration_seconds_count", op="(other)") > 480


def test_a_job_between_two_scrapes_shows_as_a_rise(machine):
    daemon = machine.start_daemon(config=config())
    scrape(daemon)
    machine.call("scenarios", "recursion")
    name = "opstat_op_duration_seconds_count"
    assert total(wait_until(lambda: name in (text := scrape(daemon)) and text), name) == 0
    assert total(scrape_with(daemon, 3), name) == 3


def test_the_series_of_a_program_that_has_ended_give_way(machine):
    daemon = machine.start_daemon(config=config(more="ops_per_user = 24"))
    machine.call("scenarios", "many-ops", 20, 1, input="")
    scrape_with(daemon, 20)
    shutil.copy(machine.installed / "test-bin/scenarios", machine.folder / "successor")
    machine.call("./successor", "many-ops", 20, 1, input="")
    assert 'op="(other)"' not in scrape_with(daemon, 20, command="successor")


def test_each_phase_has_its_times_tokens_and_counts(machine):
    daemon = machine.start_daemon(config=config())
    server = machine.start("scenarios", "generating", 6)
    server.expect("done")
    name = "opstat_phase_duration_seconds_count"
    text = wait_until(lambda: total(text := scrape(daemon), name) == 29 and text)
    for phase, inferences, tokens in (("prefill", 5, 50), ("decode", 24, 24)):
        assert total(text, name, phase=phase) == inferences
        assert total(text, "opstat_phase_tokens_total", phase=phase) == tokens
        faults = total(text, "opstat_phase_events_total", phase=phase, event="page-faults")
        assert faults == 60 * tokens
    assert "req-" not in text
