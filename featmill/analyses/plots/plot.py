"""The figure class. It never goes through pyplot, so the user's backend is left alone."""

import io
import warnings

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

# DejaVu Sans, which matplotlib ships, has no Chinese, Japanese or Korean.
_WIDER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


class Plot(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    def png(self) -> bytes:
        installed = font_manager.get_font_names()
        if wider := [name for name in _WIDER_FONTS if name in installed]:
            for text in self.findobj(Text):
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *wider])))
        stream = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.savefig(stream, format="png", pil_kwargs={"compress_level": 3})
        return stream.getvalue()

    _repr_png_ = png
