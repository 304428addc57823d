"""Turns a rule's text into a Python syntax tree, which is only ever read, and words errors that point into it."""

import ast
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cfsolve.errors import CfsolveError
from cfsolve.limits import MAX_RULE_DEPTH, MAX_RULE_LENGTH
from cfsolve.support.text import printable

TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<quoted>`(?:[^`]|``)+`)
    |(?P<number>(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?\w*)
    |(?P<word>\w+)
    |(?P<symbol><=|>=|==|!=|[-+*/<>()\[\]{},])
    |(?P<space>\s+)
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
KEYWORDS = {"and": "and", "or": "or", "not": "not", "in": "in", "if": "lambda _=", "then": ":"}
STRAY_ADVICE = {
    "=": "Write == to test for equality.",
    "&": "Write 'and'.",
    "|": "Write 'or'.",
    "~": "Write 'not'.",
    "!": "Write 'not', or != for 'differs from'.",
    "%": "Write a share as a decimal, such as 0.25 * income.",
    '"': "This quote is never closed.",
    "'": "This quote is never closed.",
    "`": "This back-quote is never closed.",
}
FORMS = "Rules look like: debt <= 0.4 * income, or: if job == 'none' then not changed(hours)."
NAME_ADVICE = "Put a category in 'quotes', and a name that holds spaces or signs in `back-quotes`."
CONTEXT = 50  # An error shows this many characters on each side.


@dataclass(frozen=True)
class Token:
    """A token is one name, number, category or sign, with its place in the rule's text."""

    kind: str
    text: str
    start: int

    @property
    def content(self) -> str:
        """Return the name or category, without its quotes."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return re.sub(r"""\\([\\"'])""", r"\1", self.text[1:-1]) if self.kind == "text" else self.text


class Source:
    """This holds the text of a rule or formula, and parses a stand-in with `x` for each name, number and category.

    So a feature may be called `class` or `größe`, and numbers keep their typed digits. `if a then b` stands
    in as `lambda _=a: b`, which has just the precedence that it needs.
    """

    def __init__(self, text: str, names: Container[str], noun: str = "rule", forms: str = FORMS) -> None:
        """Errors call the text a `noun`, and show what it can look like with `forms`."""
        self.text, self._noun, self._forms = text, noun, forms
        if len(text) > MAX_RULE_LENGTH:
            raise self.error(0, f"It has {len(text):,} characters; the limit is {MAX_RULE_LENGTH:,}. Split it.")
        self._tokens: dict[int, Token] = {}  # The keys are offsets in the stand-in.
        self._stand_in = ""
        for token in self._scan():
            self._tokens[len(self._stand_in)] = token
            self._stand_in += _stand_in(token, names) + " "

    def _scan(self) -> Iterator[Token]:
        opened: list[Token] = []
        for match in TOKEN.finditer(self.text):
            token = Token(str(match.lastgroup), match.group(), match.start())
            if token.kind == "stray":
                raise self.error(token.start, STRAY_ADVICE.get(token.text, NAME_ADVICE))
            if token.text in ("(", "[", "{"):
                opened.append(token)
                self.require_shallow(len(opened), token.start)
            elif token.text in (")", "]", "}") and opened:
                opened.pop()
            if token.kind != "space":
                yield token
        if opened:
            raise self.error(opened[-1].start, "This bracket is never closed.")

    def parse(self) -> ast.expr:
        try:
            return ast.parse(self._stand_in, mode="eval").body
        except SyntaxError as error:
            raise self._syntax_error(error) from None
        except (RecursionError, MemoryError):  # This is how the parser says that its stack is full.
            raise self.error(0, f"It is nested too deeply. Split it into several {self._noun}s.") from None

    def _syntax_error(self, error: SyntaxError) -> CfsolveError:
        offset = error.offset - 1 if error.offset else len(self._stand_in)
        place = next((token.start for at, token in self._tokens.items() if at >= offset), len(self.text))
        return self.error(place, f"It cannot be read here. {self._forms} {NAME_ADVICE}")

    def token(self, node: ast.expr) -> Token:
        """Return the first token of a node."""
        return self._tokens[node.col_offset]

    def require_shallow(self, depth: int, place: int) -> None:
        if depth > MAX_RULE_DEPTH:
            raise self.error(place, f"It is nested more than {MAX_RULE_DEPTH} deep. Split the {self._noun}.")

    @contextmanager
    def pointing_at(self, node: ast.expr) -> Iterator[None]:
        """Make any refusal from the block point at this node of the rule."""
        try:
            yield
        except CfsolveError as error:
            raise self.error(node, str(error)) from None

    def error(self, place: int | ast.expr, advice: str) -> CfsolveError:
        """Return an error that shows the rule with a caret under this place."""
        at = place if isinstance(place, int) else self.token(place).start
        before = ("..." if at > CONTEXT else "") + printable(self.text[max(0, at - CONTEXT) : at])
        after = printable(self.text[at : at + CONTEXT]) + ("..." if len(self.text) > at + CONTEXT else "")
        shown = f"    {before}{after}\n    {' ' * len(before)}^"
        return CfsolveError(f"Bad {self._noun}, at character {at + 1}. {advice}\n{shown}")


def quoted(name: object) -> str:
    """Return a column's name as a rule or formula writes it."""
    text = str(name)
    is_plain = text.isascii() and text.isidentifier() and text.lower() not in KEYWORDS
    return text if is_plain else back_quoted(text)


def back_quoted(name: object) -> str:
    """Return any name between back-quotes, with those in it doubled."""
    return "`" + str(name).replace("`", "``") + "`"


def _stand_in(token: Token, names: Container[str]) -> str:
    if token.kind == "symbol":
        return token.text
    is_keyword = token.text in KEYWORDS or (token.kind == "word" and token.text not in names)
    return KEYWORDS.get(token.text.lower(), "x") if is_keyword else "x"
