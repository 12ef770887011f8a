import pytest
from textual.color import Color

from inspector.tui import terminal, themes
from tests.support.console import console, story
from tests.support.scenes import put


def luminance(colour):
    linear = [
        v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in colour.normalized
    ]
    return sum(weight * v for weight, v in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "colour-blind"])
def test_every_colour_of_text_can_be_read_and_every_fault_is_red(name):
    colours = themes.load_themes()[0][name].variables
    for ink in ("foreground", "muted", "primary", "accent", "fault", "decide", "doubt", "good"):
        for ground in ("background", "surface", "panel", "window", "cursor"):
            darker, lighter = sorted(luminance(Color.parse(colours[c])) for c in (ink, ground))
            least = 3.5 if ground == "cursor" else 4.5
            assert (lighter + 0.05) / (darker + 0.05) >= least, (ink, ground)
    for fault in ("fault", "decide"):
        hue = Color.parse(colours[fault]).hsl.h * 360
        assert hue < 20 or hue > 335


@story
async def test_the_users_own_theme_is_remembered_and_a_broken_one_is_named(cache):
    put(themes.user_folder() / "mine.toml", '\ufeff[colors]\r\ngood = "#123456"\r\n')
    put(themes.user_folder() / "broken.toml", '[colors]\nfualt = "red"\n')
    async with console(cache.settings()) as person:
        await person.sees("fualt")
        await person.presses("T", sees="Theme: high-contrast")
        person.app.choose_theme("mine")
        await person.until(lambda: person.style_of(". ok").color.get_truecolor().hex == "#123456")
    async with console(cache.settings()) as person:
        assert person.style_of(". ok").color.get_truecolor().hex == "#123456"


@story
async def test_without_colour_or_unicode_everything_still_reads(poisoned, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(terminal, "is_ascii", lambda: True)
    poisoned.add("漢")
    poisoned.save()
    async with console(poisoned.settings(), (80, 30)) as person:
        await person.sees("> X poisoned db/cut-1", r". ok \u6f22")
        for keys, words in (("", "LIVE"), ("t", "2 faults"), ("escape r", "j k choose")):
            await person.presses(*keys.split(), sees=words)
            assert person.text.isascii()
            styles = [segment.style for strip in person.strips() for segment in strip]
            colours = {colour for s in styles if s for colour in (s.color, s.bgcolor) if colour}
            assert all(colour.is_default for colour in colours)
        assert person.style_of("Every repairable fault").reverse
        assert "> Every repairable fault" in person.text
