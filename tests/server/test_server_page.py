"""The built-in web page, in headless Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from server_harness import PATIENCE, TIDE_TOOL

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, scripted):
    page = browser.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", lambda sent: sent.url.startswith(scripted.url) or problems.append(sent))
    page.goto(scripted.url)
    expect(page.locator("#model")).to_have_value("scripted")
    yield page
    page.close()
    assert problems == []


def say(page, text):
    expect(page.locator("#send")).to_have_text("Send")
    page.fill("#draft", text)
    page.press("#draft", "Enter")


def test_markdown_is_drawn_and_text_never_becomes_markup(page):
    page.set_viewport_size({"width": 360, "height": 640})
    say(page, "<b>mine</b>")
    say(page, "say markup")
    expect(page.locator("article pre code")).to_have_text("<script>3</script>")
    expect(page.locator("article.user").first).to_have_text("<b>mine</b>")
    expect(page.locator("article").last).to_contain_text("<img src=x onerror=alert(1)>")
    for selector, text in {
        "h2": "Title",
        "strong": "bold",
        "li li": "inner",
        "td code": "2",
    }.items():
        expect(page.locator(f"article {selector}")).to_have_text(text)
    assert page.locator("article :is(b, img, script, a)").count() == 0
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360


def test_reasoning_probabilities_calls_and_plots(page):
    page.check("[name=logprobs]")
    page.fill("[name=tools]", json.dumps([TIDE_TOOL]))
    say(page, "say think")
    expect(page.locator(".reasoning div")).to_have_text("The moon pulls on the sea.")
    page.click(".scores summary")
    page.locator(".tokens span").nth(3).click()
    expect(page.locator(".alternatives")).to_contain_text('99.7%  "moon "')

    say(page, "say calls")
    expect(page.locator(".call").last).to_have_text('tide({"port": "Wick", "days": 3})')
    expect(page.locator("#draft")).to_have_attribute("placeholder", "The result of tide")
    say(page, "4 m")
    say(page, "say count")
    expect(page.locator(".content").last).to_have_text("one two three four")
    expect(page.locator("#cache output")).to_contain_text("MiB")


def test_a_refused_message_is_explained_and_kept(page):
    say(page, "a" * 5000)
    expect(page.locator("#notice")).to_contain_text("4096")
    expect(page.locator("#draft")).to_have_value("a" * 5000)


def test_settings_reach_the_model_and_outlast_a_reload(page):
    page.fill("[name=max_tokens]", "1")
    page.reload()
    expect(page.locator("#model")).to_have_value("scripted")
    say(page, "say count")
    expect(page.locator("article footer")).to_contain_text("cut off by the token limit")
    expect(page.locator(".content")).to_have_text("one")
