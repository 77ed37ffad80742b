import subprocess

import pytest

from hive.cli.doctor import machine
from hive.settings.schema import Settings
from hive.workspace.sandbox.remedies import namespace_remedy
from tests.support.sandboxes import sandbox_named

UBUNTU = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.fixture
def remedy(tmp_path, monkeypatch):
    def remedy(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "my bin"))
        return namespace_remedy(tmp_path).command

    return remedy


def test_ubuntu_gets_a_profile_for_the_bwrap_that_is_installed(remedy, tmp_path):
    sudo = '#!/bin/sh\necho "$@"; [ "$1" != tee ] || /bin/cat\n'
    command = remedy(UBUNTU | {"my bin/bwrap": "", "my bin/sudo": sudo})
    assert subprocess.check_output(["/bin/sh", "-c", command], text=True).splitlines() == [
        "tee /etc/apparmor.d/bwrap",
        "abi <abi/4.0>,",
        f'profile bwrap "{tmp_path}/my bin/bwrap" flags=(unconfined) {{',
        "  userns,",
        "}",
        "apparmor_parser -r /etc/apparmor.d/bwrap",
    ]


def test_a_missing_bubblewrap_is_installed_first(remedy):
    assert remedy(UBUNTU).startswith("sudo apt-get install bubblewrap && ")


def test_a_container_gets_dockers_options_and_no_profile(remedy):
    assert remedy({".dockerenv": ""}).startswith("docker run --security-opt seccomp=unconfined")
    on_ubuntu = remedy(UBUNTU)
    assert "apparmor_restrict_unprivileged_userns=0" in on_ubuntu and "apparmor_parser" not in on_ubuntu


def test_a_kernel_switch_that_is_off_is_named(remedy):
    files = {"proc/sys/user/max_user_namespaces": "0\n", "my bin/bwrap": ""}
    assert remedy(files) == "sudo sysctl -w user.max_user_namespaces=15000"


def test_doctor_and_a_build_give_the_same_remedy(monkeypatch):
    sandbox = sandbox_named("landlock-alone")
    obstacle = sandbox.loopback_obstacle() or pytest.skip("this kernel cannot refuse TCP")
    monkeypatch.setattr(machine, "find_sandbox", lambda _: sandbox)
    _, remedy, setting = machine.check_sandbox(Settings())
    assert remedy.fix and remedy.fix in obstacle
    assert "sandbox.allow_tcp" in setting.detail
