"""The report in headless Chromium. It has no script, so a page around it does the measuring."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.report.pages import large
from tests.support.team import hive

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = """
--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom
"""
MEASURE = """
<iframe src="report.html" width="1280" height="800" style="color-scheme: light"></iframe>
<iframe src="report.html" width="360" height="800" style="color-scheme: dark"></iframe>
<script>
onload = () => {
  const measured = [...document.querySelectorAll("iframe")].map(({ contentDocument: page, contentWindow: view }) => {
    const link = page.querySelectorAll("a.node")[150].getAttribute("href");
    view.location.hash = link;
    const opened = page.querySelector(link).parentElement.open;
    page.querySelectorAll("details").forEach((each) => (each.open = true));
    page.body.append(Object.assign(page.createElement("script"), { text: "ran = true" }));
    const { scrollWidth, clientWidth } = page.documentElement;
    const background = view.getComputedStyle(page.body).backgroundColor;
    return { opened, overflow: scrollWidth - clientWidth, background, ran: "ran" in view, images: page.images.length };
  });
  document.body.textContent = JSON.stringify(measured);
};
</script>
"""


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_large_report_fits_a_desktop_and_a_phone_and_runs_no_script(tmp_path):
    large()
    hive("report", "-o", tmp_path / "report.html")
    (tmp_path / "measure.html").write_text(MEASURE)
    flags = [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [CHROMIUM, *flags, (tmp_path / "measure.html").as_uri()],
        env={"HOME": str(tmp_path), "PATH": os.defpath},
        capture_output=True,
        text=True,
        timeout=240,
    )
    measured = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    common = {"opened": True, "overflow": 0, "ran": False, "images": 0}
    assert measured == [
        common | {"background": "rgb(247, 246, 243)"},
        common | {"background": "rgb(20, 20, 19)"},
    ]
