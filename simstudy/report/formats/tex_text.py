"""Turn users' text into LaTeX that pdflatex compiles with no package, whatever its characters."""

import re
import unicodedata
from functools import lru_cache

from simstudy.core.errors import printable

# This command prints a character if the TeX engine can, and otherwise its code point.
_FALLBACK = r"\simstudychar"
_FALLBACK_DEFINITION = (
    rf"\providecommand{{{_FALLBACK}}}[2]{{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else{\tiny[U+#2]}\fi\fi}"
)

# Each word is a symbol, followed by the name of its command.
_SYMBOLS = """
    ≤le ≥ge ⩽le ⩾ge ≈approx ∼sim ≃simeq ≅cong ≍asymp ≡equiv ≐doteq ∝propto ≪ll ≫gg ≺prec ≻succ
    ⪯preceq ⪰succeq ∈in ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∪cup ∩cap ∖setminus ∅emptyset
    ∀forall ∃exists ¬neg ∧wedge ∨vee ⊥perp ⟂perp ⊤top ∥parallel ∣mid ‖Vert ±pm ∓mp ×times ÷div
    ·cdot ⋅cdot ∘circ ∙bullet ∗ast ⋆star ⊕oplus ⊖ominus ⊗otimes ⊙odot †dagger ‡ddagger ∞infty
    √surd ∂partial ∇nabla ∆Delta ∑sum ∏prod ∫int ∮oint ℓell ℏhbar ℵaleph ℜRe ℑIm ∠angle ⋯cdots
    →rightarrow ←leftarrow ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto ↑uparrow
    ↓downarrow ⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil µmu ϵepsilon ϑvartheta ϕphi ϖvarpi
    ϱvarrho ςvarsigma
"""
_COMMANDS = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # a row's \\ would take them as options
    **{symbol[0]: f"$\\{symbol[1:]}$" for symbol in _SYMBOLS.split()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{
        letter: rf"{{\fontencoding{{T1}}\selectfont {letter}}}"
        for letter in "ĄąĘęĮįŲųǪǫĐđÐðÞþŊŋ«»‹›„‚˛"
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    **{'"': "''", "−": "$-$", "′": "$'$", "⁄": "/"},
}
_ACCENTS = {  # in text, and in mathematics
    "\u0300": (r"\`", r"\grave"),
    "\u0301": (r"\'", r"\acute"),
    "\u0302": (r"\^", r"\hat"),
    "\u0303": (r"\~", r"\tilde"),
    "\u0304": (r"\=", r"\bar"),
    "\u0305": (r"\=", r"\bar"),
    "\u0307": (r"\.", r"\dot"),
    "\u0308": (r"\"", r"\ddot"),
}
_STROKE = "\u0338"  # as in ∉
_POSITIONS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")


def definitions_for(latex: str) -> str:
    """Return the line that defines the fallback command, if this LaTeX uses it."""
    return f"{_FALLBACK_DEFINITION}%\n" if _FALLBACK in latex else ""


def escape(text: str) -> str:
    parts: list[str] = []
    for letter in unicodedata.normalize("NFC", printable(text, keep="")):
        if parts and (accented := _accented(parts[-1], letter)):
            parts[-1] = accented
        else:
            parts.append(_letter(letter))
    latex = re.sub("-(?=-)", "-{}", "".join(parts))  # or TeX would join hyphens into a dash
    return re.sub(r"^-(?=\d)", "$-$", latex)  # a negative number has a true minus sign


def _accented(base: str, mark: str) -> str | None:
    """Put a combining mark on the LaTeX before it, or return None if that cannot be done."""
    maths = re.fullmatch(r"\$([^$]+)\$", base)
    if mark == _STROKE and (maths or base == "="):
        return rf"$\not{maths[1] if maths else base}$"
    if mark in _ACCENTS and maths:
        return f"${_ACCENTS[mark][1]}{{{maths[1]}}}$"
    return f"{_ACCENTS[mark][0]}{{{base}}}" if mark in _ACCENTS and base.isalnum() else None


@lru_cache(maxsize=1000)
def _letter(letter: str) -> str:
    """Write one character as LaTeX.

    A character with no command of its own is built from what Unicode says it consists of.
    """
    if letter in _COMMANDS or letter.isascii():
        return _COMMANDS.get(letter, letter)
    name = unicodedata.name(letter, "")
    if "Α" <= letter <= "ω" and (greek := _GREEK.fullmatch(name)):
        command = greek[2].replace("LAMDA", "LAMBDA")
        return f"$\\{command.lower() if greek[1] == 'SMALL' else command.title()}$"
    tag, *_ = unicodedata.decomposition(letter).split() or [""]
    plain = unicodedata.normalize("NFKD", letter)
    base, marks = plain[0], plain[1:]
    if tag in _POSITIONS:
        return f"{_POSITIONS[tag]}{{{escape(plain)}}}"
    if tag == "<font>" and "A" <= plain <= "Z" and "DOUBLE-STRUCK" in name:
        return rf"$\csname math\ifdefined\mathbb bb\else bf\fi\endcsname{{{plain}}}$"
    if tag == "<font>" and "A" <= plain <= "Z" and "SCRIPT" in name:
        return rf"$\mathcal{{{plain}}}$"
    if tag in ("<font>", "<fraction>", "<compat>") and base != " ":
        return escape(plain)
    if len(marks) == 1 and not base.isspace():
        is_latin = base.isascii() and base.isalpha()
        if not is_latin and (accented := _accented(_letter(base), marks[0])):
            return accented
    return f"{_FALLBACK}{{{letter}}}{{{ord(letter):04X}}}"
