"""table.tex: a table that compiles as it is, and that a paper can also \\input."""

from harness.reporting.markdown import Bold, Rows

COMMANDS = {
    **{special: rf"\{special}" for special in "#$%&_{}"},
    **{bracket: f"{{{bracket}}}" for bracket in "[]*"},  # or they would be part of the \\ before
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
}


def text(value: object) -> str:
    return "".join(map(_character, " ".join(str(value).split())))


def _character(character: str) -> str:
    """One that pdfLaTeX has no glyph for would stop it, and so is shown by its code point."""
    if character in COMMANDS:
        return COMMANDS[character]
    if (character.isascii() and character.isprintable()) or "À" <= character <= "ÿ":
        return character
    return f"(U+{ord(character):04X})"


def tabular(rows: Rows) -> list[str]:
    """Each row's line."""
    return [" & ".join(map(_cell, row)) + r" \\" for row in rows]


def _cell(value: object) -> str:
    return rf"\textbf{{\boldmath {text(value)}}}" if isinstance(value, Bold) else text(value)


def document(rows: Rows, caption: str) -> bytes:
    """The last row is set apart."""
    head, *methods, last = tabular(rows)
    lines = [
        r"% Compile this file, or \input it in a paper that uses booktabs and graphicx.",
        r"\expandafter\ifx\csname @nodocument\endcsname\relax % a document has begun",
        r"\def\gatbenchfinish{}",
        r"\else",
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage{booktabs,graphicx}",
        r"\def\gatbenchfinish{\end{document}}",
        r"\begin{document}",
        r"\fi",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{text(caption)}}}",
        r"\medskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (len(rows[0]) - 1)}}}",
        r"\toprule",
        head,
        r"\midrule",
        *methods,
        r"\midrule",
        last,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
        r"\gatbenchfinish",
    ]
    return "\n".join([*lines, ""]).encode()
