import pytest

from hive.forges.address import address_of


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/ada/my.calc",
        "https://token@GitHub.com/ada/my.calc.git/",
        "git@github.com:ada/my.calc.git",
        "ssh://git@github.com:22/ada/my.calc",
    ],
)
def test_every_way_to_clone_names_the_same_repository(url):
    address = address_of(url)
    assert (address.api, address.url) == ("https://api.github.com", "https://github.com/ada/my.calc")


def test_each_token_is_for_its_own_forge(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "one")
    monkeypatch.setenv("GITEA_TOKEN", "other")
    monkeypatch.setenv("GITEA_URL", "https://git.example.com:3000/gitea/")
    assert address_of("https://github.com/ada/calc").token == "one"
    found = address_of("ssh://git@git.example.com:2222/ada/calc.git")
    assert (found.token, found.url) == ("other", "https://git.example.com:3000/gitea/ada/calc")
    others = (
        "https://git.example.com/ada/calc",
        "https://github.com.example.com/ada/calc",
        "/srv/ada/calc",
        "http://[/a/b",
    )
    assert [address_of(url) for url in others] == [None] * 4
