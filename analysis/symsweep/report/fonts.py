"""Reduced copies of the figures' fonts.

matplotlib parses a complete font to subset it for each PDF file, which for DejaVu Sans takes as long as
drawing the figure.
"""

import functools
import tempfile
from pathlib import Path
from typing import Any

from fontTools import subset
from matplotlib import font_manager

FAMILY = "DejaVu Sans"
REDUCED_FAMILY = "Symsweep Sans"  # The licence of the fonts requires another name for a modified copy.
# Any other character falls back to the complete font.
CHARACTERS = "".join(map(chr, range(32, 127))) + "⁻⁰¹²³⁴⁵⁶⁷⁸⁹×−…"
COPYRIGHT_NAME_ID = 0


@functools.cache
def _create_font_directory() -> tempfile.TemporaryDirectory[str]:
    """The cache keeps the directory until the process exits, as matplotlib keeps the paths of its fonts."""
    return tempfile.TemporaryDirectory(prefix="symsweep-fonts-")


def _register_reduced_font(style: str) -> None:
    options = subset.Options(layout_features=[], legacy_kern=True, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    source = font_manager.findfont(f"{FAMILY}:style={style}")
    with subset.load_font(source, options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=CHARACTERS)
        subsetter.subset(font)
        for record in font["name"].names:
            if record.nameID != COPYRIGHT_NAME_ID:
                record.string = str(record).replace("DejaVu", "Symsweep")
        path = Path(_create_font_directory().name) / f"{style}.ttf"
        font.save(path)
    font_manager.fontManager.addfont(path)


@functools.cache
def register_reduced_fonts() -> dict[Any, Any]:
    """Register the fonts with matplotlib, and return the rcParams that select them."""
    for style in ("normal", "oblique"):
        _register_reduced_font(style)
    return {
        "font.family": [REDUCED_FAMILY, FAMILY],
        "mathtext.fontset": "custom",
        **{f"mathtext.{name}": REDUCED_FAMILY for name in ("rm", "cal", "sf")},
        "mathtext.it": f"{REDUCED_FAMILY}:oblique",
    }
