"""Where and when the work runs changes nothing."""

import os
import re
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cloudpickle
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from simulation.cases import ABOVE_THE_LIMIT, FIGURE_2, TWO_TAP_AR, delay_line

import adaptlab as al
from adaptlab.cli import main
from adaptlab.compiled.binding import bind_function
from adaptlab.compiled.kernels import Kernel
from adaptlab.files import to_json
from adaptlab.progress import Bar
from adaptlab.rules import add_conjugate, dot
from adaptlab.simulation import adapting, cluster, draws, driver, resampling, signals, workers

LOCAL = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "silence_logs": 50,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


def test_one_seed_gives_one_result_on_any_number_of_threads():
    particles = partial(al.learning_curve, *ABOVE_THE_LIMIT, 5000, method="particles")
    results = set()
    for threads in (1, 2, 5):
        with ThreadPoolExecutor(threads) as pool:
            results.add(to_json(particles(rng=3, executor=pool)))
    assert len(results) == 1
    assert to_json(particles(rng=4)) not in results


def test_memory_is_flat_in_runs():
    def peak(runs):
        tracemalloc.start()
        try:
            with ThreadPoolExecutor(1) as pool:
                al.learning_curve(*FIGURE_2[:2], 20, runs, rng=0, executor=pool)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)
    assert peak(2_000_000) < 1.5 * peak(200_000)


def test_an_interrupt_abandons_the_work_that_is_left(monkeypatch):
    calls, advance = [], workers.Monitor.advance

    def interrupted(monitor, updates):
        calls.append(updates)
        if len(calls) == 1:
            raise KeyboardInterrupt
        advance(monitor, updates)

    monkeypatch.setattr(workers.Monitor, "advance", interrupted)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        al.learning_curve(*FIGURE_2[:2], 5000, 10**8, rng=0)
    assert sum(calls) < 1e-3 * 5000 * 10**8
    assert threading.active_count() <= threads


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, **LOCAL) as pair, Client(pair) as each:
        yield each


def test_a_cluster_gives_the_local_result_of_every_study_with_a_users_rule(client):
    class Mine(al.Filter):
        step: float = 0.1
        linear = True

        def update(self, state, x, desired):
            error = desired - dot(state.weights, x)
            add_conjugate(state.weights, self.step * error, x)
            return error

    scenario = delay_line(3, "binary", 0.01)
    for study in (
        lambda **where: al.learning_curve(Mine(3), scenario, 100, 2000, **where),
        lambda **where: al.design(Mine(3), scenario, 0.1, 0.01, 200, **where),
        lambda **where: al.compare([Mine(3)], scenario, **where),
        lambda **where: al.sweep(Mine(3), scenario, step=[0.1], **where),
        lambda **where: al.learning_curve(*TWO_TAP_AR, 500, exact=False, **where),
    ):
        assert to_json(study(rng=0, executor=client.get_executor())) == to_json(study(rng=0))


def test_the_command_line_reaches_the_scheduler(client, capsys):
    line = ["curve", "--taps", "4", "--step", "0.1", "--steps", "50", "--json"]
    assert main(line) == 0
    local = capsys.readouterr().out
    with get_task_stream(client) as tasks:
        assert main([*line, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == local
    assert tasks.data


@pytest.mark.parametrize("machine", ["scheduler", "worker"])
@pytest.mark.parametrize("installed", ["no adaptlab", "adaptlab 0.0.1"])
def test_a_machine_without_this_version_is_one_line(
    client, monkeypatch, capsys, machine, installed
):
    probe, here, main_thread = cluster._probe(), os.getpid(), threading.get_ident()

    def elsewhere():
        is_worker = os.getpid() != here
        is_scheduler = not is_worker and threading.get_ident() != main_thread
        return installed if (is_worker if machine == "worker" else is_scheduler) else probe()

    monkeypatch.setattr(cluster, "_probe", lambda: elsewhere)
    assert main(["curve", "--step", "0.01", "--scheduler", client.scheduler.address]) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "compiling" not in line)
    assert re.match(rf"adaptlab: the {machine} at \S+ has {installed}, and this is adaptlab", line)


def test_the_probe_runs_where_adaptlab_is_missing():
    program = (
        "import pickle, sys, cloudpickle; sys.modules['adaptlab'] = None;"
        "print(pickle.load(sys.stdin.buffer)())"
    )
    sent = cloudpickle.dumps(cluster._probe())
    done = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True)
    assert done.stdout.strip() == b"no adaptlab", done.stderr


def test_losing_the_last_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "RESTART_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOCAL) as alone,
        Client(alone, set_as_default=False) as its_client,
    ):
        pool = workers.Workers(its_client.get_executor(), np.random.SeedSequence(0), Bar())
        alone.sync(alone.workers[0].close)
        with pytest.raises(ConnectionError, match="lost its last worker"):
            list(pool.map(lambda *_: None, [1], 1))


@pytest.mark.slow
def test_losing_a_worker_halfway_changes_nothing(client):
    def tasks_done():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before, case = tasks_done(), (*FIGURE_2, 200_000)
    victim = min(before)
    with ThreadPoolExecutor(1) as caller:
        remote = caller.submit(al.learning_curve, *case, rng=0, executor=client.get_executor())
        while tasks_done()[victim] < before[victim] + 6 and not remote.done():
            time.sleep(0.01)
        assert not remote.done()
        nannies = client.cluster.workers.values()
        next(each for each in nannies if each.worker_address == victim).process.process.kill()
        np.testing.assert_array_equal(remote.result().mse, al.learning_curve(*case, rng=0).mse)


def test_a_study_that_has_run_once_compiles_nothing_in_a_new_process():
    study = "al.learning_curve(al.NLMS(48), al.Scenario(al.AR([0.9]), [1.0], 0.01), 20, 16)"
    al.learning_curve(al.NLMS(48), al.Scenario(al.AR([0.9]), [1.0], 0.01), 20, 16)
    command = [sys.executable, "-c", f"import adaptlab as al; {study}"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


def test_every_kernel_of_a_study_can_be_kept_on_disk():
    modules = adapting, draws, driver, resampling, signals
    kernels = {k: v for module in modules for k, v in vars(module).items() if isinstance(v, Kernel)}
    assert len(kernels) > 20
    assert not [name for name, each in kernels.items() if not bind_function(each.function).lasting]
