"""Finds the parts of the page, and does what a user does."""

from urllib.parse import quote

import pytest
from playwright.sync_api import Locator, Page, expect

from harness import Client, Instance

IN_A_BROWSER = [pytest.mark.external, pytest.mark.xdist_group("browser")]
MARKUP = "<img src=x onerror=alert(1)>\"'</td><script>alert(2)</script>"


def register(client: Client, *documents: Instance) -> Instance:
    return client.register_all(*documents)[0]


def route_of(document: Instance) -> str:
    return f"apps/{quote(document['app'], safe='')}/{quote(document['instanceId'], safe='')}"


def visit(page: Page, client: Client, route: str = "") -> None:
    page.goto(client.url(f"/#/{route}"))


def search(page: Page, text: str) -> None:
    page.get_by_role("searchbox").fill(text)
    expect(page.locator("h1")).to_have_text(f"Instances with “{text.strip()}”")


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def names(within: Page | Locator) -> Locator:
    return within.locator("tbody .name")


def row(page: Page, name: str) -> Locator:
    return page.locator("tbody tr", has=page.get_by_text(name, exact=True))


def fact(page: Page, name: str) -> Locator:
    return page.locator("dl > div", has=page.locator("dt").get_by_text(name, exact=True)).locator("dd").first


def dialog_button(page: Page, name: str) -> Locator:
    return page.get_by_role("dialog").get_by_role("button", name=name)


def confirm(page: Page, action: str, reason: str = "") -> None:
    page.get_by_role("button", name=action).click()
    page.get_by_label("Reason, for").fill(reason)
    dialog_button(page, action).click()


def act(page: Page, action: str, reason: str = "") -> None:
    confirm(page, action, reason)
    expect(page.get_by_role("dialog")).to_be_hidden()
