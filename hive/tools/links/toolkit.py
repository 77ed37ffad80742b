import asyncio
from pathlib import Path

from hive.errors import UsageError
from hive.memory.semantic import MemoryRecord, SemanticMemory
from hive.settings.load import load_settings
from hive.settings.paths import hive_home
from hive.text import one_line
from hive.tools.base import ToolError, tool
from hive.tools.links.store import NamedLinkStore, web_url
from hive.tools.stateful import StatefulToolkit, not_found, storable, whole_number

MAX_RESULTS = 1000
_LINKS = {"type": "link"}


class LinkToolkit(StatefulToolkit):
    """Save, search and read web links, and keep exact names for URLs.

    Searchable links live in `memory`, or in the agent's own folder under `memory_dir`. Named links live
    beside them in `named_links.json`, or at `named_links_path`.
    """

    def __init__(
        self,
        memory: SemanticMemory | None = None,
        memory_dir: str | Path | None = None,
        named_links_path: str | Path | None = None,
        *,
        allow_private: bool | None = None,
    ) -> None:
        self._shared = memory
        self._memory_dir = Path(memory_dir or hive_home()).expanduser().absolute()
        self._named_elsewhere = NamedLinkStore(named_links_path) if named_links_path else None
        self.allow_private = (
            load_settings().tools.web_allow_private if allow_private is None else allow_private
        )

    @property
    def _memory(self) -> SemanticMemory:
        return self._shared or SemanticMemory(self._memory_dir, self._me)

    @property
    def _named(self) -> NamedLinkStore:
        return self._named_elsewhere or NamedLinkStore(self._memory.folder / "named_links.json")

    @tool()
    async def save_link(self, url: str, tags: str = "", notes: str = "") -> str:
        """Save a URL, with the page's title and summary, to find it by search later."""
        from hive.tools.web.pages import fetch_page

        url, memory = web_url(url), self._memory
        given = {
            "tags": storable("tags", tags, required=False),
            "notes": storable("notes", notes, required=False),
        }
        remark = ""
        try:
            page = await fetch_page(url, allow_private=self.allow_private)
            given |= {"title": page.title, "summary": one_line(page.text, 300)}
        except (ToolError, UsageError) as error:
            remark = f" The page was not read: {error}"
        earlier = await asyncio.to_thread(memory.recent, 1, where={**_LINKS, "url": url})
        known = earlier[0].metadata if earlier else {**_LINKS, "url": url}
        metadata = known | {key: value for key, value in given.items() if value}
        thought = "\n".join(metadata[key] for key in ("title", "url", "summary", "notes") if key in metadata)
        if earlier:
            await memory.update(earlier[0].memory_id, thought, metadata)
        else:
            await memory.store(thought, metadata)
        return f"Saved {metadata.get('title', url)}.{remark}"

    @tool()
    async def search_links(self, query: str, limit: int = 5) -> str:
        """Search saved links by content or tags."""
        links = await self._memory.search(query, whole_number("limit", limit, MAX_RESULTS), where=_LINKS)
        return "\n".join(map(_line, links)) or "No links match."

    @tool()
    async def list_links(self, limit: int = 10) -> str:
        """List saved links, newest first."""
        count = whole_number("limit", limit, MAX_RESULTS)
        links = await asyncio.to_thread(self._memory.recent, count, where=_LINKS)
        return "\n".join(map(_line, links)) or "No links yet."

    @tool()
    async def scrape_link(self, url: str) -> str:
        """Fetch a page as Markdown, up to 4000 characters."""
        from hive.tools.web.pages import fetch_page

        return (await fetch_page(url, allow_private=self.allow_private, markdown=True)).excerpt

    @tool()
    async def save_named_link(self, name: str, url: str) -> str:
        """Save a URL under a name, replacing any of that name."""
        await asyncio.to_thread(self._named.save, name, url)
        return f"Saved {name.strip()}."

    @tool()
    async def get_named_link(self, name: str) -> str:
        """Get the URL saved under a name."""
        if url := await asyncio.to_thread(self._named.get, name):
            return url
        raise not_found("link named", name)

    @tool()
    async def list_named_links(self) -> str:
        """List all named links."""
        links = await asyncio.to_thread(self._named.list)
        return "\n".join(f"- {link['name']}: {link['url']}" for link in links) or "No named links yet."

    @tool()
    async def remove_named_link(self, name: str) -> str:
        """Remove a named link."""
        if not await asyncio.to_thread(self._named.remove, name):
            raise not_found("link named", name)
        return f"Removed {name.strip()}."


def _line(link: MemoryRecord) -> str:
    details = (
        one_line(str(link.metadata[key]), 200) for key in ("title", "tags", "notes") if link.metadata.get(key)
    )
    return " | ".join([f"- {link.metadata.get('url')}", *details])
