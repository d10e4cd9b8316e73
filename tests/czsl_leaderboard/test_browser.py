"""The site in Chromium."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urldefrag

import pytest
from playwright.sync_api import sync_playwright

from czsl_leaderboard.site import build_site
from leaderboard_data import (
    DATASET,
    INJECTION_TEXT,
    make_injection_records,
    make_record,
    store_records,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the path")


@pytest.fixture
def site_directory(tmp_path):
    data = replace(DATASET, name="mit-states", benchmark="mit-states")
    margins_by_method = {"imax": (3, 1), "csp": (1, 2), "cge": (2, 1.5)}
    store_records(
        *(
            make_record(method, *margins, data=data, backbone="resnet18")
            for method, margins in margins_by_method.items()
        )
    )
    store_records(make_record("imax", 0, 3, data=data, backbone="resnet18", changes={"oga": False}))
    store_records(
        make_record("clip", data=data, backbone="clip-vit-l14"), *make_injection_records()
    )
    return build_site(tmp_path / "www" / "sub" / "path").parent


@pytest.fixture
def open_page():
    """Opens a page. A page error, or a request outside `base_url` (aborted), fails the test."""
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def create_page(base_url, **options):
            def filter_request(route):
                if route.request.url.startswith(base_url):
                    return route.continue_()
                errors.append(route.request.url)
                return route.abort()

            page = browser.new_page(**options)
            page.route("**/*", filter_request)
            page.on(
                "console", lambda message: message.type == "error" and errors.append(message.text)
            )
            for event in ("pageerror", "dialog", "requestfailed"):
                page.on(event, errors.append)
            return page

        yield create_page
        browser.close()
    assert errors == []


def get_table_url(site_directory):
    return next(site_directory.glob("table-mit-states-*")).as_uri()


def get_row_names(page, view="#board"):
    return [
        " ".join(text.split())
        for text in page.locator(f"{view} th[scope=row]:visible").all_inner_texts()
    ]


def test_table_sorts_and_filters_by_keyboard_and_stores_state_in_url(site_directory, open_page):
    page = open_page(site_directory.as_uri())
    page.goto(get_table_url(site_directory))
    assert get_row_names(page) == ["clip", "csp", "cge", "imax", "imax oga=false"]
    assert page.locator("#curves .scatterlayer .trace").count() == 4
    assert page.locator("#costs .point").count() == 5

    page.get_by_role("button", name="Val AUC").press("Enter")
    assert get_row_names(page) == ["clip", "imax", "imax oga=false", "cge", "csp"]
    page.keyboard.press("Space")
    page.select_option("#board [name=backbone]", "resnet18")
    page.get_by_label("Hide variants").press("Space")
    assert get_row_names(page) == ["csp", "cge", "imax"]
    page.locator("#curves .scatterlayer .trace").nth(3).wait_for(state="detached")
    page.locator("#board [name=q]").press_sequentially("C")
    page.locator("[name=q]").last.fill("dfsp")

    page.goto(page.evaluate("location.href"))
    assert get_row_names(page) == ["csp", "cge"]
    assert page.locator("[aria-sort=ascending]").inner_text() == "Val AUC"
    assert get_row_names(page, "[data-view=p-]") == ["DFSP (BiF)", "DFSP (i2t)", "DFSP (t2i)"]


def test_long_table_sorts_all_rows_and_expands_on_click(open_page):
    methods = [f"m{number:03}" for number in range(160)]
    store_records(*map(make_record, methods))
    site_directory = build_site().parent
    page = open_page(site_directory.as_uri())
    page.goto(f"{next(site_directory.glob('table-*')).as_uri()}?sort=method")
    assert get_row_names(page) == methods[::-1][:150]
    page.get_by_role("button", name="Show all rows").click()
    assert get_row_names(page) == methods[::-1]


def test_site_links_resolve_under_subpath_without_external_requests(site_directory, open_page):
    handler = partial(SimpleHTTPRequestHandler, directory=site_directory.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/sub/path/"
        page = open_page(base_url, viewport={"width": 375, "height": 700}, color_scheme="dark")
        pending, visited, internal_links, external_links = (
            [f"{base_url}index.html"],
            {},
            set(),
            set(),
        )
        while pending:
            if (url := pending.pop()) in visited:
                continue
            assert page.goto(url).ok
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, url
            visited[url] = page.evaluate(
                "['', ...[...document.querySelectorAll('[id]')].map(e => e.id)]"
            )
            for link in page.evaluate("[...document.querySelectorAll('a')].map(a => a.href)"):
                (internal_links if link.startswith(base_url) else external_links).add(
                    urldefrag(link)
                )
                pending += [urldefrag(link).url] if link.startswith(base_url) else []
        server.shutdown()
    assert len(visited) == len(list(site_directory.rglob("*.html")))
    assert all(fragment in visited[url] for url, fragment in internal_links)
    assert {url.split("/")[2] for url, _ in external_links} == {"arxiv.org", "ieeexplore.ieee.org"}


def test_table_renders_markup_in_names_as_text(site_directory, open_page):
    page = open_page(site_directory.as_uri())
    page.goto(next(site_directory.glob("table-script-*")).as_uri())
    page.select_option("[name=tag]", INJECTION_TEXT)
    page.goto(page.evaluate("location.href"))
    assert get_row_names(page) == [f"{INJECTION_TEXT} {INJECTION_TEXT}={INJECTION_TEXT}"]
    assert page.locator("#curves .legendtext").text_content() == INJECTION_TEXT.split()[0]


def test_site_is_readable_without_javascript(site_directory, open_page):
    page = open_page(site_directory.as_uri(), java_script_enabled=False)
    page.goto(get_table_url(site_directory))
    assert get_row_names(page) == ["clip", "csp", "cge", "imax", "imax oga=false"]
    assert page.locator("form:visible, button:visible, figure:visible").count() == 0
    page.get_by_label("Seed 0 of csp").click()
    assert "Validation AUC by epoch" in page.inner_text("main")
