"""The page of xtrace view in headless Chromium, as the `page` fixture."""

import colorsys
from pathlib import Path

import browser
import pytest
from harness import XTRACE, succeed
from stories import MS


class Page(browser.Browser):
    def view(self, *options):
        succeed(XTRACE, "view", "--no-open", *options)
        self.open(Path("xtrace.html"))

    def text(self, selector):
        return self.evaluate(f"document.querySelector('{selector}').innerText")

    def texts(self, selector):
        found = f"[...document.querySelectorAll('{selector}')]"
        return self.evaluate(f"{found}.map(node => node.innerText)")

    def facts(self, selector="#figures dl"):
        """Of the first list there, which is about what was picked."""
        lines = self.text(selector).split("\n")
        return dict(zip(lines[::2], lines[1::2]))

    def picked(self, *keys):
        self.press(*keys)
        return self.text("#figures h2")

    def names(self):
        return self.texts(".rows .cell:first-child")

    def middle_of(self, selector):
        box = self.evaluate(
            f"document.querySelector('{selector}').getBoundingClientRect().toJSON()"
        )
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def point_of(self, milliseconds, level, track=0):
        """Where the timeline has that moment."""
        return self.evaluate(f"""{{
            const view = currentView(), track = view.tracks.list[{track}];
            [view.xOf({milliseconds * MS}), view.surface.canvas.getBoundingClientRect().top +
             TIMELINE_HEAD + track.top + view.tracks.levelTop(track, {level}) + 2] }}""")

    def colour_at(self, x, y):
        """Hue in degrees, lightness and saturation, of the canvas there."""
        self.settle()
        pixel = self.evaluate(f"""{{
            const {{ canvas, context }} = currentView().surface;
            const y = {y} - canvas.getBoundingClientRect().top;
            [...context.getImageData({x}, y, 1, 1).data] }}""")
        hue, lightness, saturation = colorsys.rgb_to_hls(*[part / 255 for part in pixel[:3]])
        return 360 * hue, lightness, saturation

    def span(self):
        times = self.evaluate("[currentView().from, currentView().to]")
        return pytest.approx([time / MS for time in times], abs=0.2)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = browser.find()
    if not program:
        pytest.skip("Chromium is not installed; tests/install-browser installs it")
    page = Page(program, tmp_path_factory.mktemp("profile"))
    yield page
    page.close()


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.settle()
    assert chromium.problems() == []
