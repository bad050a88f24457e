"""One table as Markdown, CSV and LaTeX. In each of them, text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Cell = str | int | float | None

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # A row's end would take these as its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "\N{MINUS SIGN}": "$-$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)
# An underscore between two letters or digits is not emphasis, and names are easier to read unescaped.
MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
FORMULA_STARTS = ("=", "+", "-", "@")


class Bold(str):
    """A cell that stands out, where the format can show that."""

    __slots__ = ()


def cell_text(cell: Cell) -> str:
    """A cell on one line: nothing for None, and four significant digits of a float."""
    text = "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown(cell: Cell) -> str:
    text = MARKDOWN_MARKUP.sub(r"\\\g<0>", cell_text(cell))
    return f"**{text}**" if isinstance(cell, Bold) else text


def _latex(cell: Cell) -> str:
    text = re.sub("-(?=-)", "-{}", cell_text(cell).translate(LATEX_ESCAPES))
    return rf"\textbf{{{text}}}" if isinstance(cell, Bold) else text


def _spreadsheet(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell


@dataclass(frozen=True)
class Table:
    """The first `labels` columns name the row and align left; the others align right."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    labels: int = 1

    def _alignments(self, left: str, right: str) -> list[str]:
        return [left if column < self.labels else right for column in range(len(self.header))]

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in [self.header, *self.rows])
        lines = [f"| {' | '.join(row)} |\n" for row in [header, self._alignments("---", "---:"), *rows]]
        return "".join(lines) + (f"\n{_markdown(self.caption)}\n" if self.caption else "")

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def csv(self) -> str:
        """Numbers in full. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
        text = io.StringIO()
        csv.writer(text).writerows(map(_spreadsheet, row) for row in [self.header, *self.rows])
        return text.getvalue()

    def latex(self) -> str:
        """A tabular that needs the booktabs package, with the caption as a comment."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [self.header, *self.rows])
        comment = [f"% {_latex(self.caption)}"] if self.caption else []
        begin = rf"\begin{{tabular}}{{{''.join(self._alignments('l', 'r'))}}}"
        lines = [*comment, begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines) + "\n"

    def write(self, path: Path, numbers: "Table | None" = None) -> list[Path]:
        """Write `path` plus .md, .csv and .tex. The CSV file holds `numbers`, if the cells here are prose."""
        path.parent.mkdir(parents=True, exist_ok=True)
        texts = {"md": self.markdown(), "csv": (numbers or self).csv(), "tex": self.latex()}
        files = {Path(f"{path}.{suffix}"): text for suffix, text in texts.items()}
        for file, text in files.items():
            file.write_text(text, encoding="utf-8", newline="")
        return list(files)
