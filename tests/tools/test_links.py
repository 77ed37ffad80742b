import asyncio
import subprocess
import sys

import pytest

from hive import KnowledgeToolkit, LinkToolkit, SemanticMemory, ToolError
from hive.errors import UsageError
from hive.tools.links import NamedLinkStore
from tests.support.site import ARTICLE, page, site


def test_links_are_scraped_searched_and_kept_apart_from_notes(tmp_path):
    memory = SemanticMemory(tmp_path, "ann")
    links = LinkToolkit(memory, allow_private=True)

    async def scenario(url):
        await KnowledgeToolkit(memory).save_note("A colony of ants.")
        assert await links.save_link(url, tags="养蜂") == "Saved Keeping bees."
        await links.save_link(url, notes="read in May")
        assert "404" in await links.save_link(f"{url}/gone")
        line = f"- {url} | Keeping bees | 养蜂 | read in May"
        assert await links.search_links("colony") == await links.search_links("养蜂") == line
        assert await links.list_links() == f"- {url}/gone\n{line}"
        assert "**water**" in await links.scrape_link(url)

    with site({"/": page(ARTICLE.format(more="Honey flows. " * 30))}) as server:
        asyncio.run(scenario(server.url))


def test_a_local_page_is_never_fetched_by_default(tmp_path):
    links = LinkToolkit(memory_dir=tmp_path).bound_to("ann")
    with site({"/": page("secret")}) as server:
        assert "not read" in asyncio.run(links.save_link(server.url))
        with pytest.raises(ToolError, match="private"):
            asyncio.run(links.scrape_link(server.url))
    assert not server.visits


def test_an_agent_and_a_host_share_named_links(tmp_path):
    links = LinkToolkit(memory_dir=tmp_path).bound_to("ann")
    host = NamedLinkStore(tmp_path / "memory/ann/named_links.json")
    host.save("Zoo", "https://zoo.test")
    host.save("my github", "https://old.test")
    asyncio.run(links.save_named_link(" My  GitHub", "https://new.test"))
    assert asyncio.run(links.list_named_links()) == "- My GitHub: https://new.test\n- Zoo: https://zoo.test"
    assert asyncio.run(links.get_named_link("ZOO")) == "https://zoo.test"
    asyncio.run(links.remove_named_link("zoo"))
    assert host.list() == [{"name": "My GitHub", "url": "https://new.test"}]
    assert (host.get("zoo"), host.remove("zoo")) == (None, False)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("a", "javascript:go()"),
        ("a", "https://"),
        ("a", "http://[x"),
        ("a", "https://a\nb"),
        (" ", "https://a"),
    ],
)
def test_a_bad_link_is_refused(tmp_path, name, url):
    with pytest.raises(ValueError, match=r"URL|name"):
        NamedLinkStore(tmp_path / "links.json").save(name, url)


def test_a_damaged_file_is_set_aside_and_a_newer_one_is_left_alone(tmp_path):
    store = NamedLinkStore(tmp_path / "links.json")
    store.path.write_text('{"version": 1, "links": [{"na')
    store.save("a", "https://a.test")
    assert [each.read_text()[-3:] for each in tmp_path.glob("links.json.corrupt-*")] == ['"na']
    store.path.write_text(store.path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert store.get("a") == "https://a.test"
    store.path.write_text('{"version": 2}')
    with pytest.raises(UsageError, match="newer"):
        store.save("b", "https://b.test")


@pytest.mark.heavy
def test_processes_that_write_at_once_lose_nothing(tmp_path):
    code = (
        "import sys; from hive.tools.links import NamedLinkStore as S\n"
        "for n in range(20): S('links.json').save(f'{sys.argv[1]}{n}', 'https://a.test')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, name], cwd=tmp_path) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(NamedLinkStore(tmp_path / "links.json").list()) == 60
