"""The HTML report in a real browser."""

import re

import pytest
from playwright.sync_api import Locator, Page, expect

REPORTS = ["deploy.html", "hostile.html", "large.html"]


def addresses(page: Page) -> Locator:
    return page.locator(".change > summary > code:visible")


def target(page: Page, name: str) -> Locator:
    return page.locator(".target", has=page.locator(f"h3:text-is('{name}')"))


def test_text_filters_by_target_address_and_value(page: Page) -> None:
    page.goto("deploy.html")
    expect(addresses(page)).to_have_count(8)
    search = page.get_by_role("searchbox")

    search.fill("10.0.3")
    expect(addresses(page)).to_have_text(['aws_subnet.private["c"]'])
    search.fill("DATA@prod instance")
    expect(addresses(page)).to_have_text(["aws_db_instance.orders"])
    search.fill("nothing has this")
    search.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Changes: 0 · Targets: 0")
    search.fill("")
    expect(addresses(page)).to_have_count(8)


def test_actions_filter_together_and_with_text(page: Page) -> None:
    page.goto("deploy.html")
    page.get_by_label("destroy 1").check()
    expect(addresses(page)).to_have_text(["aws_s3_bucket.exports"])
    page.get_by_label("move 1").check()
    expect(addresses(page)).to_have_text(["aws_s3_bucket.exports", "aws_eip.nat"])
    page.get_by_role("searchbox").fill("eip")
    expect(addresses(page)).to_have_text(["aws_eip.nat"])


def test_a_node_leads_to_its_target_even_when_a_filter_hides_it(page: Page) -> None:
    page.goto("deploy.html")
    page.get_by_label("destroy 1").check()
    expect(target(page, "network")).to_be_hidden()
    page.locator(".node", has_text="network").click()
    expect(target(page, "network").get_by_text("aws_vpc.main")).to_be_in_viewport()


def test_an_address_with_a_fragment_unfolds_its_target(page: Page) -> None:
    page.goto("deploy.html")
    story = target(page, "audit").locator(".story")
    expect(story).to_be_hidden()
    fragment = target(page, "audit").get_attribute("id")
    page.goto("about:blank")
    page.goto(f"deploy.html#{fragment}")
    expect(story).to_be_in_viewport()


def test_users_markup_is_shown_and_not_run(page: Page) -> None:
    page.goto("hostile.html")
    for part in ["header", "#graph", "#timeline", ".source", ".change pre"]:
        expect(page.locator(part).first).to_contain_text("<script>window.ran=1</script>")
    expect(page.locator("script")).to_have_count(1)
    expect(page.locator("img, [onerror]")).to_have_count(0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("report", REPORTS)
def test_it_asks_for_nothing_and_fits_a_phone(page: Page, site: str, report: str) -> None:
    requests: list[str] = []
    complaints: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(report)
    page.locator("footer").scroll_into_view_if_needed()
    assert (requests, complaints) == ([f"{site}/{report}"], [])
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_its_policy_would_stop_a_script_or_a_request_that_got_in(page: Page) -> None:
    page.goto("deploy.html")
    stopped = page.evaluate("""() => new Promise((resolve) => {
        const directives = [];
        document.addEventListener("securitypolicyviolation", (event) => {
            if (directives.push(event.effectiveDirective) === 3) resolve(directives.sort());
        });
        setTimeout(() => resolve(directives), 10000);
        const script = Object.assign(document.createElement("script"), {text: "window.ran = 1"});
        document.body.append(script, Object.assign(new Image(), {src: "/image"}));
        fetch("/data").catch(() => {});
    })""")
    assert stopped == ["connect-src", "img-src", "script-src-elem"]
    assert page.evaluate("window.ran") is None


def test_it_follows_the_colour_scheme(page: Page) -> None:
    def brightness(style: str) -> float:
        colour = page.evaluate(f"getComputedStyle(document.body).{style}")
        return sum(map(int, re.findall(r"\d+", colour))) / (3 * 255)

    page.goto("deploy.html")
    page.emulate_media(color_scheme="light")
    assert brightness("backgroundColor") > 0.8 > 0.2 > brightness("color")
    page.emulate_media(color_scheme="dark")
    assert brightness("color") > 0.8 > 0.2 > brightness("backgroundColor")


def test_a_thousand_targets_and_a_huge_plan_can_be_paged_and_searched(page: Page) -> None:
    page.goto("large.html")
    expect(page.locator(".target")).to_have_count(1000)
    expect(page.locator("#omissions")).to_have_count(0)
    shown = page.locator(".target").first.locator(".change:not([hidden])")
    expect(shown).to_have_count(200)
    expect(shown.first).to_contain_text("aws_route53_zone.old")
    page.locator(".more").first.click()
    expect(shown).to_have_count(400)

    page.locator("#filters [name=text]").fill("host-19999.")
    expect(shown.locator("code")).to_have_text(["aws_route53_record.host[19999]"])
    expect(page.locator(".target:not([hidden])")).to_have_count(1)
