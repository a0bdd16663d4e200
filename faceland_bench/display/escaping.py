"""Keeping users' text as text in each format."""

import re

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}\allowbreak{}", '"': "''",
    "±": r"$\pm$", "×": r"$\times$", "≈": r"$\approx$", "−": "$-$", "–": "--", "†": r"$^\dagger$",
    "‡": r"$^\ddagger$", "α": r"$\alpha$", "λ": r"$\lambda$", "χ": r"$\chi$", "²": "$^2$",
    "↑": r"$\uparrow$", "↓": r"$\downarrow$", "≥": r"$\geq$", "≤": r"$\leq$",
}  # fmt: skip


def one_line(text: str) -> str:
    """Without line breaks, terminal escapes or marks that reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)


def latex(text: str) -> str:
    """Double hyphens stay two, and a very long word may break at the end of a line."""
    text = re.sub(r"[^ |]{20}(?=[^ |]{4})", lambda word: word[0] + "\1", one_line(text))
    marks = _LATEX | {"\0": "{}", "\1": r"\allowbreak{}"}
    return "".join(marks.get(mark, mark) for mark in re.sub(r"-(?=-)", "-\0", text))


def markdown(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", text)


def spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    text = one_line(text)
    return "'" + text if re.match(r"\s*[=+@-].", text) else text


def web_address(text: str | None) -> str | None:
    """The text, if it is safe to link to: an http or https address, and nothing else."""
    is_safe = text and re.fullmatch(r"https?://[^\s/\\]\S*", text, re.IGNORECASE)
    return text if is_safe and text == one_line(text or "") else None
