"""Every request here goes to a loopback server of the test's own. Live search is not tested."""

import gzip
import itertools
import socket
import ssl
import time

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from hive import Agent, ScriptedModel, ToolError, WebToolkit
from hive.models.scripted import call
from hive.tools.web import addresses, pages
from hive.tools.web.addresses import is_public
from tests.support.site import ARTICLE, page, redirect, site


@pytest.fixture
def web():
    return WebToolkit(allow_private=True)


@pytest.fixture
def lookups(monkeypatch):
    """Every name is this machine, and no resolver is asked."""
    asked, real = [], socket.getaddrinfo

    def look_up(host, *arguments, **options):
        asked.append(host)
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return asked


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
    168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 ::127.0.0.1
    64:ff9b:1::1 2001::1""".split(),  # noqa: SIM905
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_addresses_that_are_public():
    assert is_public("93.184.216.34") and is_public("2606:4700::1")


@given(st.ip_addresses(v=4))
def test_an_ipv6_wrapping_changes_nothing(address):
    wrapped = (f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{address.packed.hex(':', 2)}::")
    assert set(map(is_public, wrapped)) == {is_public(str(address))}


def test_local_addresses_are_refused_however_they_are_spelled():
    with site({"/": page("secret")}) as server:
        for host in (
            "127.0.0.1",
            "localhost",
            "2130706433",
            "0x7f.1",
            "[::ffff:127.0.0.1]",
            "a.com@127.0.0.1",
        ):
            with pytest.raises(ToolError, match="private or local"):
                WebToolkit().web_fetch(f"http://{host}:{server.server_port}/")
    assert not server.visits


def test_a_redirect_is_checked_like_the_first_request(monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr(addresses, "is_public", lambda _: next(verdicts))
    with (
        site({"/": page("secret")}) as private,
        site({"/": redirect(private.url)}) as public,
        pytest.raises(ToolError, match="private or local"),
    ):
        WebToolkit().web_fetch(public.url)
    assert public.visits and not private.visits


def test_a_name_is_looked_up_once_and_the_certificate_must_match_it(web, lookups, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("bees.test").configure_cert(tls)
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)
    with site({"/": page("hello", "text/plain")}, tls) as server:
        host = f"bees.test:{server.server_port}"
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            web.web_fetch(f"https://{host}/")
        monkeypatch.setattr(pages, "_certificates", lambda: trusting)
        lookups.clear()
        assert web.web_fetch(f"https://{host}/") == "hello"
        assert [name for name in lookups if name != "127.0.0.1"] == ["bees.test"]
        with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
            web.web_fetch(f"https://wasps.test:{server.server_port}/")
    assert server.visits == [(host, "/")]


def test_pages_become_bounded_readable_text(web):
    chinese = ARTICLE.format(more="蜜蜂需要水。").encode("gbk")
    served = {
        "/": redirect("/long"),
        "/long": page(ARTICLE.format(more="Honey flows. " * 1000)),
        "/gbk": page(gzip.compress(chinese), "text/html; charset=gbk", **{"Content-Encoding": "gzip"}),
        "/endless": page(itertools.repeat(b"x" * 65536), "text/plain"),
        "/empty": page(""),
    }
    with site(served) as server:
        text = web.web_fetch(server.url)
        assert "needs water, shade" in text and "tracker" not in text and len(text) == 4000
        assert "蜜蜂需要水" in web.web_fetch(f"{server.url}/gbk")
        assert len(web.web_fetch(f"{server.url}/endless")) == 4000
        assert web.web_fetch(f"{server.url}/empty") == "(no readable text)"


@pytest.mark.parametrize(
    ("path", "told"),
    [
        ("/none", "404"),
        ("/loop", "redirects"),
        ("/file", "http://"),
        ("/png", "image/png"),
        ("/slow", "within"),
    ],
)
def test_failures_are_explained(web, monkeypatch, path, told):
    monkeypatch.setattr(pages, "DEADLINE_SECONDS", 0.3 if path == "/slow" else 20)
    served = {
        "/loop": redirect("/loop"),
        "/file": redirect("file:///nothing"),
        "/png": page(b"\x89PNG", "image/png"),
        "/slow": page(time.sleep(0.05) or b"x" for _ in range(100)),
    }
    with site(served) as server, pytest.raises(ToolError, match=told):
        web.web_fetch(server.url + path)


def test_search_shares_the_allowance_which_each_run_renews(monkeypatch):
    hit = {"title": "Bees", "href": "https://bees.test", "body": "All\nabout them"}
    monkeypatch.setattr("ddgs.ddgs.DDGS.text", lambda *_, **__: [hit])
    steps = [call("web_search", query="bees"), call("web_fetch", url="no url"), "ok"]
    agent = Agent("a", ScriptedModel(steps * 2), toolkits=[WebToolkit(max_requests_per_cycle=1)])
    for _ in range(2):
        found, refused = (each.content for each in agent.run_sync("go").messages if each.role == "tool")
        assert found == "Bees\nhttps://bees.test\nAll about them" and "requests are used" in refused
