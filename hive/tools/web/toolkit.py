from hive.runtime.blocking import block_on
from hive.runtime.context import RunContext, current_run
from hive.settings.install import require_extra
from hive.settings.load import load_settings
from hive.text import one_line
from hive.tools.base import ToolError, Toolkit, tool


class WebToolkit(Toolkit):
    """Fetch web pages and search with DuckDuckGo.

    The allowance of requests starts afresh with each run of the agent, which under the daemon is each cycle.
    """

    def __init__(self, max_requests_per_cycle: int = 10, *, allow_private: bool | None = None) -> None:
        self.max_requests_per_cycle = max_requests_per_cycle
        self.allow_private = (
            load_settings().tools.web_allow_private if allow_private is None else allow_private
        )
        self._requests = 0
        self._run: RunContext | None = None

    @tool()
    def web_fetch(self, url: str) -> str:
        """Fetch a web page as readable text, up to 4000 characters."""
        from hive.tools.web.pages import fetch_page

        self._count_request()
        return block_on(fetch_page(url, allow_private=self.allow_private)).excerpt

    @tool()
    def web_search(self, query: str) -> str:
        """Search the web with DuckDuckGo."""
        if not query.strip():
            raise ToolError("The query is empty.")
        ddgs = require_extra("web", "ddgs")
        self._count_request()
        try:
            hits = ddgs.DDGS(timeout=10).text(query, max_results=5, backend="duckduckgo")
        except ddgs.exceptions.DDGSException as error:
            raise ToolError(f"The search failed: {one_line(str(error), 300)}") from None
        entries = (
            "\n".join(one_line(hit.get(key, ""), 300) for key in ("title", "href", "body")) for hit in hits
        )
        return "\n\n".join(entries) or "No results."

    def reset_cycle(self) -> None:
        self._requests = 0

    def _count_request(self) -> None:
        run = current_run.get()
        while run and run.parent:  # a delegate draws on the allowance of whoever called it
            run = run.parent
        if run is not self._run:
            self._run = run
            self.reset_cycle()
        if self._requests >= self.max_requests_per_cycle:
            raise ToolError(
                f"All {self.max_requests_per_cycle} web requests are used. Work with what you have."
            )
        self._requests += 1
