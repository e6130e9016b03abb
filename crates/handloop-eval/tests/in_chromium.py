"""Drives the pages that the `python_drives_the_page_in_chromium` test writes."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

out = Path(sys.argv[1])
golden = Path(__file__).parents[2] / "handloop/tests/golden/v1-every-record.jsonl"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((out / "report.html").as_uri())

    expect(page.locator("#verdicts")).to_contain_text("rescued is better than </script>")
    expect(page.locator("#chart .range")).to_have_count(2)
    expect(page.locator("#trials tr")).to_have_count(11)
    left, right = page.locator(".pane").all()
    position = page.locator("#position")

    for key, shown in [("ArrowLeft", 1), ("ArrowRight", 2), ("End", 5), ("ArrowRight", 5), ("ArrowLeft", 4), ("Home", 1)]:
        page.keyboard.press(key)
        expect(position).to_have_text(f"{shown} of 5")
        expect(left.locator(".frame")).to_have_count(shown)
    expect(left.locator(".reading")).to_have_text("0 tokens of context, in a window of 4096")
    page.keyboard.press("Space")
    expect(position).to_have_text("5 of 5", timeout=10_000)
    expect(page.locator("#play")).to_have_text("Play")
    expect(left.locator(".mark")).to_have_text("rescued")
    expect(right.locator(".frame.model")).to_contain_text("<img src=x")
    assert left.locator("meter").evaluate("meter => meter.value") > 0
    for button, shown in [("Back", 4), ("Start over", 1), ("Next", 2)]:
        page.get_by_role("button", name=button).click()
        expect(position).to_have_text(f"{shown} of 5")
    page.locator("#trials tr").nth(1).get_by_role("button", name="Left").click()
    assert left.locator("select").evaluate("select => select.selectedIndex") == 0
    assert page.title().startswith("Title") and page.locator("img").count() == 0

    page.goto((out / "player.html").as_uri())
    text = golden.read_text()
    for name, content in [("plain", text.encode()), ("windows", text.replace("\n", "\r\n").encode("utf-16")), ("torn", text.encode() + b'{"repl')]:
        left.locator("input").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
        expect(left.locator("option:checked")).to_have_text(name)
        page.keyboard.press("End")
        expect(left.locator(".frames")).to_contain_text("Sub-agent")
    for content, cause in [(b"hello\n", "line 1"), (text.replace('"version":1', '"version":99').encode(), "version 99")]:
        right.locator("input").set_input_files({"name": "bad", "mimeType": "text/plain", "buffer": content})
        expect(right.locator(".problem")).to_contain_text(cause)

    assert not errors, errors
    assert all(url.endswith(".html") for url in requests), requests
print("the report and the player work")
