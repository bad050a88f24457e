"""Labels in scripts that matplotlib's own font lacks, which it would draw as boxes."""

from functools import cache

from anyascii import anyascii
from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text

_borrowed: dict[str, None] = {}  # The installed families that some label has needed.


def legible(text: str) -> str:
    """`text`, with what no installed font can draw spelt in Latin letters."""
    return "".join(each if _drawable(each) else anyascii(each) or f"U+{ord(each):04X}" for each in text)


def use_borrowed_fonts(figure: Figure) -> None:
    if _borrowed:
        for text in figure.findobj(Text):
            text.set_fontfamily([*rcParams["font.family"], *_borrowed])


@cache
def _drawable(character: str) -> bool:
    if character.isascii() or _has(font_manager.findfont(font_manager.FontProperties()), character):
        return True
    upright = {each.name for each in font_manager.fontManager.ttflist if each.style == "normal" and each.weight == 400}
    # The Last Resort font has a box for every character.
    families = (
        name
        for name in [*_borrowed, *sorted(upright)]
        if not name.replace(" ", "").lstrip(".").startswith("LastResort")
    )
    for family in families:
        if _has(font_manager.findfont(font_manager.FontProperties(family=[family])), character):
            _borrowed[family] = None
            return True
    return False


def _has(font: str, character: str) -> bool:
    try:
        return bool(font_manager.get_font(font).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # Removed since matplotlib listed it, or a bitmap font.
        return False
