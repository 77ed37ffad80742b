"""Each field of hive.json is changed, and its effect is seen: here, or in the test that ELSEWHERE names."""

import asyncio
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import structs

from hive import FileToolkit, ShellToolkit, ToolError, WebToolkit
from hive.builds.checkpoint import Options
from hive.cluster import pool
from hive.cluster.messages import Disconnected
from hive.daemon import HiveDaemon
from hive.daemon.queue.caps import Caps
from hive.errors import Stopped
from hive.learning.library import learn, recall
from hive.models import connect, connection
from hive.models.errors import ProviderError
from hive.models.types import Capabilities, ToolSchema
from hive.orchestrator.providers import endpoint_for
from hive.recipes.environments import Environments
from hive.recipes.stacks import load_stacks
from hive.roles.profiles import load_roles
from hive.settings.load import load_settings, save_settings
from hive.settings.paths import cache_dir, workspaces_dir
from hive.settings.resolve import resolve_endpoint
from hive.settings.schema import Section, Settings
from hive.workspace.sandbox import UNCONFINED
from tests.models.support import request
from tests.support.checkpoints import write_checkpoint
from tests.support.repositories import repository
from tests.support.server import ModelServer, Say, Silence, Stall, Status
from tests.support.site import page, site
from tests.support.team import (
    ADD,
    EXAMPLES,
    IDEA,
    WRONG_ADD,
    Team,
    asked,
    brief,
    build,
    files,
    flags,
    hive,
    modules,
)
from tests.support.upkeep import calculator, write

ELSEWHERE = {
    "orchestrator.parallel_workers": "durability/test_parallel.py::test_all_run_and_nothing_is_left_over",
    "orchestrator.max_retries": "builds/test_recovering.py::test_with_no_attempt_left_the_best_green_one_passes",
    "orchestrator.max_replans": "builds/test_recovering.py::test_after_failing_a_resume_with_a_hint",
    "orchestrator.max_reasks": "builds/test_machine.py::test_one_troubled_build_takes_every_transition",
    "orchestrator.max_disputes": "builds/test_machine.py::test_one_troubled_build_takes_every_transition",
    "sandbox.backend": "upkeep/test_doctor.py::test_every_failure_comes_with_its_command",
    "coder.engine": "upkeep/test_doctor.py::test_every_failure_comes_with_its_command",
    "proof.repeats": "builds/test_evidence.py::test_luck_is_not_a_pass",
    "proof.reported_sabotages": "builds/test_evidence.py::test_sabotage_that_survives",
    "proof.sabotages": "builds/test_evidence.py::test_each_bound_on_the_proof_holds",
    "proof.second_looks": "builds/test_evidence.py::test_each_bound_on_the_proof_holds",
    "proof.seconds": "builds/test_evidence.py::test_each_bound_on_the_proof_holds",
    "thorough.seconds": "stacks/test_thorough.py::test_time_is_bounded",
    "memory.enabled": "governance/test_learning.py::test_memory_can_be_switched_off",
    "memory.backend": "tools/test_registry.py::test_toolkits_with_notes_need_the_chosen_backend",
    "memory.embedding_model": "governance/test_learning.py::test_a_failing_index_gives_way_to_tfidf",
    "skills.auto_approve": "governance/test_learning.py::test_auto_approval_stops_at_a_conflict",
    "skills.merge_threshold": "governance/test_learning.py::test_twin_candidates_merge",
    "daemon.daily_tokens": "daemon/test_agents.py::test_the_daily_cap_holds_a_goal",
    "daemon.agent_caps": "remote/test_daemon.py::test_a_task_is_not_claimed_while_local_builds_fill_its_cap",
    "model.images": "builds/test_steering.py::test_every_role_sees_an_image_even_after_a_resume",
    "watch.repositories": "forges/test_watching.py::test_only_a_writers_label_starts_work",
    "watch.label": "forges/test_watching.py::test_another_label_can_be_watched",
    "watch.poll_seconds": "forges/test_watching.py::test_the_days_tokens_are_shared_out",
    "watch.daily_tokens": "forges/test_watching.py::test_the_days_tokens_are_shared_out",
    "remote.server": "remote/test_commands.py::test_setup_keeps_the_token_as_a_key",
    "remote.build_backends": "remote/test_daemon.py::test_a_thread_changes_the_owners_repository",
    "remote.repository": "remote/test_daemon.py::test_a_thread_changes_the_owners_repository",
    "remote.engines": "remote/test_daemon.py::test_a_coding_cli_answers_from_the_sandbox",
    "remote.daily_tokens": "remote/test_daemon.py::test_the_days_tokens_bound_all_threads_together",
    "remote.heartbeat_seconds": "remote/test_daemon.py::test_a_lost_claim_stops_the_work_and_the_next_goes_on",
    "cluster.scheduler": "cluster/test_access.py::test_no_command_crosses_a_network_in_plain_tcp",
    "cluster.ca_file": "cluster/test_access.py::test_what_is_refused",
    "cluster.cert_file": "cluster/test_access.py::test_what_is_refused",
    "cluster.key_file": "cluster/test_access.py::test_what_is_refused",
    "cluster.lease_seconds": "cluster/test_machines.py::test_a_worker_that_is_cut_off_is_fenced",
    "cluster.wait_seconds": "cluster/test_loopback.py::test_a_cluster_that_cannot_be_used",
    "engines": "builds/test_engines.py::test_a_users_engine_faces_the_same_budget",
    "mcp_servers": "released/test_interface.py::test_a_record_keeps_its_fields",
    "model.region": "settings/test_resolve.py::test_a_region_and_a_project_make_the_address",
    "model.project": "settings/test_resolve.py::test_a_region_and_a_project_make_the_address",
}
HERE = set()
ONE_CHANCE = {"orchestrator.max_retries": 0, "orchestrator.max_replans": 0, "orchestrator.max_disputes": 0}


def shows(*names):
    HERE.update(names)
    return lambda test: test


def changed(changes):
    save_settings(changes)
    return load_settings(pytest.fail)


def test_every_field_has_its_test():
    fields = set()
    for name, section in structs.asdict(Settings()).items():
        fields |= (
            {f"{name}.{each}" for each in section.__struct_fields__}
            if isinstance(section, Section)
            else {name}
        )
    assert fields == HERE | ELSEWHERE.keys()
    for field, place in ELSEWHERE.items():
        path, _, test = place.partition("::")
        source = (Path(__file__).parents[1] / path).read_text()
        assert f"def {test}" in source and field.rpartition(".")[2] in source, field


MODEL_FIELDS = ("model", "base_url", "api_key_env", "wire", "context_tokens", "tool_calls", "headers")


@shows(
    "provider_defaults", "agent_overrides", "model.temperature", "model.max_tokens", "model.reasoning_effort"
)
@shows(*(f"model.{name}" for name in MODEL_FIELDS))
@pytest.mark.parametrize("section", ["model", "agent_overrides.coder", "provider_defaults.mine"])
def test_a_models_fields_reach_the_server_from_each_place(section, monkeypatch):
    monkeypatch.setenv("MINE", "key-mine")
    with ModelServer(["Hi"]) as server:
        fields = dict(
            zip(MODEL_FIELDS, ("m", server.url, "MINE", "responses", 9000, False, {"X-A": "b"}), strict=True)
        )
        settings = changed(
            {section: fields | {"temperature": 0.4, "max_tokens": 777, "reasoning_effort": "low"}}
        )
        model = connect(endpoint_for(load_roles(settings)["coder"], settings, Options()), settings)
        asyncio.run(model.generate(request(tools=(ToolSchema("read", "Read.", {}),))))
        assert model.capabilities() == Capabilities(9000, False)
    (seen,) = server.requests
    assert (seen.model, seen.wire, seen.tool_names) == ("m", "responses", [])
    assert (seen.headers["Authorization"], seen.headers["X-A"]) == ("Bearer key-mine", "b")
    sent = [seen.body[name] for name in ("temperature", "max_output_tokens", "reasoning")]
    assert sent == [0.4, 777, {"effort": "low"}]


@shows("model.provider", "model.stronger", "embedded.model")
def test_the_choice_of_model():
    assert resolve_endpoint(changed({"embedded.model": "org/tiny"})).model == "org/tiny"
    settings = changed({"model": {"provider": "ollama", "model": "a", "stronger": "lmstudio/b"}})
    coder = load_roles(settings)["coder"]
    first, second = (endpoint_for(coder, settings, Options(), is_retry=each) for each in (False, True))
    assert (first.provider, first.model, second.provider, second.model) == ("ollama", "a", "lmstudio", "b")
    assert endpoint_for(coder, settings, Options(model="c"), is_retry=True).model == "c"


def ask(server, changes):
    settings = changed({"model": {"model": "m", "base_url": server.url}} | changes)
    return asyncio.run(connect(resolve_endpoint(settings), settings).generate(request()))


@shows("model.proxy")
def test_a_proxy_is_asked_instead():
    with ModelServer([]) as server, ModelServer(["Hi"]) as proxy:
        ask(server, {"model.proxy": proxy.url.removesuffix("/v1")})
    assert proxy.requests[0].path.startswith(server.url)


@shows(
    "requests.max_tries",
    "requests.deadline_seconds",
    "requests.local_deadline_seconds",
    "requests.silence_seconds",
)
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("deadline_seconds", Silence()),
        ("local_deadline_seconds", Silence()),
        ("silence_seconds", Stall()),
        ("", Status(500)),
    ],
)
def test_the_limits_of_a_request(name, fault, monkeypatch):
    monkeypatch.setattr(connection, "is_local", lambda endpoint: name != "deadline_seconds")
    with (
        ModelServer([fault]) as server,
        pytest.raises(ProviderError, match="in time" if name else "in 1 tries"),
    ):
        ask(server, {"requests.max_tries": 1} | ({f"requests.{name}": 0.1} if name else {}))


@shows("budget.tokens", "budget.usd")
@pytest.mark.parametrize(("name", "cap", "told"), [("tokens", 10, "10 tokens"), ("usd", 0.0001, "$0.0001")])
def test_a_budget(name, cap, told, quick):
    changed({f"budget.{name}": cap})
    with ModelServer([]) as server:
        assert f"The budget of {told}" in build(server, IDEA, "--model", "gpt-5.4-mini").stderr


@shows("tools.file_max_read_bytes", "tools.file_max_write_bytes")
def test_the_file_tools_limits(tmp_path):
    changed({"tools": {"file_max_read_bytes": 3, "file_max_write_bytes": 5}})
    kit = FileToolkit(tmp_path)
    kit.file_write("a", "1234")
    with pytest.raises(ToolError, match="limit is 3"):
        kit.file_read("a")
    with pytest.raises(ToolError, match="limit is 5"):
        kit.file_write("b", "123456")


@shows("tools.shell_allow_dev_commands", "tools.shell_pass_env")
def test_the_shells_rights(tmp_path, monkeypatch):
    def run(command, restrict):
        return asyncio.run(ShellToolkit(tmp_path, restrict=restrict).shell_exec(command))

    monkeypatch.setenv("MY_API_KEY", "passed-on")
    assert "passed-on" not in run("env", False) and "git version" in run("git --version", True)
    changed({"tools": {"shell_allow_dev_commands": False, "shell_pass_env": True}})
    assert "passed-on" in run("env", False)
    with pytest.raises(ToolError):
        run("git --version", True)


@shows("tools.web_allow_private")
def test_private_addresses():
    with site({"/": page("Here.", "text/plain")}) as server:
        with pytest.raises(ToolError, match="private"):
            WebToolkit().web_fetch(server.url)
        changed({"tools.web_allow_private": True})
        assert "Here." in WebToolkit().web_fetch(server.url)


@shows("stacks")
def test_a_stacks_command():
    stacks = load_stacks(changed({"stacks.python.test": "my-runner"}), pytest.fail)
    assert "my-runner" in stacks["python"].recipe.parts[0].test


@shows("memory.top_k")
def test_how_much_is_recalled():
    learn(settings := changed({"memory.backend": "tfidf"}), calculator())
    assert recall(settings, "A calculator") and not recall(changed({"memory.top_k": 0}), "A calculator")


@shows("language.default")
def test_the_language():
    from hive.cli import chosen_language

    changed({"language.default": "zh"})
    assert chosen_language() == "zh"


@shows("entropy.workspace_ttl_days", "entropy.environment_ttl_days", "entropy.skill_dormant_days")
def test_the_ages_at_which_things_go(tmp_path):
    workspace = write_checkpoint(
        workspaces_dir() / "a", "DONE", write(tmp_path / "a/main.py", "").parent
    ).parent
    environment = write(cache_dir() / "environments/a/lib", "").parent
    learn(changed({"memory.backend": "tfidf"}), calculator())
    assert "archived" not in hive("cleanup").stdout and workspace.exists()
    changed({"entropy.workspace_ttl_days": 0})
    assert hive("cleanup").status == 0 and not workspace.exists() and environment.exists()
    changed({"entropy.environment_ttl_days": 0, "entropy.skill_dormant_days": 0})
    assert "archived: calc" in hive("cleanup").stdout and not environment.exists()


@shows("daemon.max_concurrency", "daemon.agent_concurrency", "daemon.cycle_seconds")
def test_the_daemons_pace():
    settings = changed({"daemon": {"max_concurrency": 7, "agent_concurrency": 5, "cycle_seconds": 0.001}})
    assert Caps.from_settings(settings.daemon) == Caps(7, 5)
    started = time.monotonic()
    asyncio.run(HiveDaemon(test_mode=True).start(max_cycles=5))
    assert time.monotonic() - started < 2 * Settings().daemon.cycle_seconds


@shows("cluster.max_losses")
def test_how_often_a_worker_may_be_lost(monkeypatch, tmp_path):
    def lost(*arguments):
        raise Disconnected

    for name in ("Dispatcher", "AttemptServer", "access_to"):
        monkeypatch.setattr(pool, name, lambda *arguments: SimpleNamespace(workers=dict))
    monkeypatch.setattr(pool.ClusterWorkers, "_try", lost)
    journal, settings = (
        SimpleNamespace(note=lambda *_, task: None, raise_if_stopped=lambda: None),
        changed({"cluster.max_losses": 1}),
    )
    workers = pool.ClusterWorkers(
        SimpleNamespace(settings=settings, journal=journal, build=SimpleNamespace(folder=tmp_path))
    )
    with pytest.raises(Stopped, match="lost its worker 2 times"):
        workers.perform(SimpleNamespace(task=SimpleNamespace(key="T1")), None, None)


LIMITS = {"test_seconds": 7, "max_seconds": 11, "install_seconds": 13, "memory_mb": 99, "output_bytes": 555}


@shows(*(f"sandbox.{name}" for name in (*LIMITS, "readable", "hosts", "allow_tcp")))
def test_the_sandboxs_settings_become_a_checkouts_policy(tmp_path, tree_of, quick):
    """tests/workspace shows what each part of a policy does to a command."""
    opened = {"readable": [str(tmp_path)], "hosts": ["localhost:9"], "allow_tcp": True}
    settings = changed({"sandbox": LIMITS | opened})
    recipe = load_stacks(settings, pytest.fail)["python"].recipe
    environments = Environments(recipe, UNCONFINED, settings, tmp_path / "trees")
    with environments.set_up(tree_of({"a.py": ""})) as checkout:
        policy, online = checkout.policy, environments.online(checkout, recipe.parts[0], tmp_path)
    assert (policy.seconds, checkout.limit, online.policy.seconds) == (7, 11, 13)
    assert (policy.memory_mb, policy.output_bytes, policy.hosts, policy.tcp) == (
        99,
        555,
        ("localhost:9",),
        True,
    )
    assert tmp_path in policy.readable


def built(changes, idea=IDEA, *arguments, **scripts):
    changed(ONE_CHANCE | changes)
    with ModelServer(Team(**scripts)) as server:
        return build(server, idea, *arguments), server


@shows("orchestrator.max_children")
@pytest.mark.heavy
def test_the_size_of_a_plan(quick):
    ran, server = built({"orchestrator.max_children": 1}, **modules(A="", B=""))
    assert ran.status == 1 and not asked(server, "coder")


@shows("orchestrator.max_tool_turns", "orchestrator.max_test_sendbacks")
@pytest.mark.heavy
def test_the_turns_of_a_task(quick):
    def restless(seen):
        return Say(calls=[("file_read", {"path": f"{len(seen.tool_results)}.py"})])

    assert len(asked(built({"orchestrator.max_tool_turns": 2}, coder=restless)[1], "coder")) == 2
    idle = files({"tests/test_calc.py": "def test_add(:\n"})
    counts = [
        len(asked(built({"orchestrator.max_test_sendbacks": n}, tester=idle)[1], "tester")) for n in (0, 1)
    ]
    assert counts[0] < counts[1]


@shows("orchestrator.max_dialogue_turns")
@pytest.mark.heavy
def test_the_length_of_the_dialogue(quick):
    changed({"orchestrator.max_dialogue_turns": 1})
    with ModelServer(Team(architect=brief(questions=["Which numbers?"]))) as server:
        assert hive("build", IDEA, *flags(server)).json["questions"]
        assert not hive("resume", "--answer", "Whole ones", "--json").json["questions"]


@shows("orchestrator.prompt_tokens")
@pytest.mark.heavy
def test_the_size_of_a_prompt(quick):
    noisy = [files({"calc.py": ADD + "".join(f"X{n} = {n}\n" for n in range(3000))})]
    small, large = (
        len(asked(built({"orchestrator.prompt_tokens": n}, coder=noisy)[1], "reviewer")[0].text)
        for n in (500, 24_000)
    )
    assert 2 * small < large


@shows("orchestrator.small_model_retries", "orchestrator.small_model_samples")
@pytest.mark.heavy
def test_a_small_models_chances(quick, monkeypatch):
    monkeypatch.setattr(
        "hive.models.remote.Remote.discover", lambda self: Capabilities(8192, False, small=True)
    )
    ran, _ = built({"orchestrator.small_model_retries": 1}, EXAMPLES, coder=files({"calc.py": WRONG_ADD}))
    assert (ran.status, ran.json["tasks"][0]["attempts"]) == (1, 2)
    assert len(asked(built({"orchestrator.small_model_samples": 1}, EXAMPLES)[1], "coder")) == 1


@shows("orchestrator.max_recipes")
@pytest.mark.heavy
def test_the_setup_roles_tries(tmp_path, installs, ready_environment):
    changed({"sandbox.readable": [str(ready_environment)]})
    recipe = f"[[parts]]\necosystem = 'python'\nsetup = ['ln -s {ready_environment} $INSTALLED']\n"
    project = repository(
        tmp_path / "project", {"tests/test_made.py": "import made\n", ".hive/recipe.toml": recipe}
    )
    _, server = built(
        {"orchestrator.max_recipes": 2}, IDEA, "--in", project, setup=f"```toml\n{recipe}# Again.\n```"
    )
    assert len(asked(server, "setup")) == 2


@shows("coder.deadline_seconds")
@pytest.mark.heavy
def test_an_engines_time(quick):
    slow = {"engines.slow": {"command": ["sleep", "60"]}, "coder.deadline_seconds": 1}
    assert "did not finish within 1 s" in built(slow, IDEA, "--engine", "slow")[0].output
