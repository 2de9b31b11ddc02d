"""lme4 formulas with random intercepts, read as data: no part of one is ever evaluated."""

import re
from dataclasses import dataclass
from typing import NoReturn

from intraop.datamodel.errors import InputError

MAX_CHARACTERS = 2000
MAX_TERMS = 256
MAX_DEPTH = 20
_TOKEN = re.compile(r"`[^`]+`|[\w.]+|\|\||%\w*%|\S")
_NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
_SUPPORTED = "A formula may hold column names, + - * : / and random intercepts such as (1|pair)."

Term = tuple[str, ...]
"""The columns that a term crosses. The intercept is the empty term."""


@dataclass(frozen=True)
class Formula:
    """`fixed` is in R's order, main effects first, and includes the intercept if there is one."""

    response: str
    fixed: tuple[Term, ...]
    random: tuple[Term, ...]

    @property
    def columns(self) -> list[str]:
        terms = ((self.response,), *self.fixed, *self.random)
        return list(dict.fromkeys(name for term in terms for name in term))


def parse_formula(text: str) -> Formula:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the formula is over the limit of {MAX_CHARACTERS} characters.")
    return _Parser(text).formula()


class _Parser:
    """Recursive descent with R's precedence: `:`, then `*` and `/`, then `+` and `-`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.found = list(_TOKEN.finditer(text))
        self.tokens = [*(match.group() for match in self.found), "", "", ""]
        self.at = self.depth = 0
        self.names: list[str] = []
        self.random: list[Term] = []

    def formula(self) -> Formula:
        if self.tokens.count("~") != 1 or self.tokens[0] == "~":
            raise InputError("a formula needs a response and one '~', as in y ~ x + (1|pair).")
        response = self._name()
        self._expect("~")
        fixed = self._sum([()])
        self._expect("")
        if not self.random:
            raise InputError("the formula has no random intercept. Add one, such as (1|pair).")
        if any(response in term for term in fixed + self.random):
            raise InputError(f"'{response}' is on both sides of the formula. Remove one.")
        if not fixed:
            raise InputError("the formula has no fixed term. Keep the intercept or add a term.")
        return Formula(response, tuple(sorted(fixed, key=len)), tuple(dict.fromkeys(self.random)))

    def _sum(self, terms: list[Term]) -> list[Term]:
        sign = self._take("+", "-") or "+"
        while sign:
            outermost = self.depth == 0
            if outermost and (constant := self._take("0", "1")):
                kept = (constant == "1") == (sign == "+")
                terms = [()] * kept + [term for term in terms if term]
            elif (
                outermost and sign == "+" and self.tokens[self.at : self.at + 3] == ["(", "1", "|"]
            ):
                self.at += 3
                self._groupings()
                self._expect(")")
            elif sign == "+":
                terms = self._distinct(terms + self._product())
            else:
                removed = self._product()
                terms = [term for term in terms if term not in removed]
            sign = self._take("+", "-")
        return terms

    def _groupings(self) -> None:
        """As lme4 names them, `a/b` is `a` and `b:a`."""
        outer: Term = ()
        while not outer or self._take("/"):
            names = [self._name()]
            while self._take(":"):
                names.append(self._name())
            outer = (*names, *outer)
            self.random.append(outer)

    def _product(self) -> list[Term]:
        terms = self._interaction()
        while operator := self._take("*", "/"):
            right = self._interaction()
            if operator == "*":
                terms = self._distinct(terms + right + self._crossed(terms, right))
            else:
                outer = tuple(name for term in terms for name in term)
                terms = self._distinct(terms + self._crossed([outer], right))
        return terms

    def _interaction(self) -> list[Term]:
        terms = self._atom()
        while self._take(":"):
            terms = self._crossed(terms, self._atom())
        return terms

    def _atom(self) -> list[Term]:
        if self.tokens[self.at] != "(":
            return [(self._name(),)]
        bracket = self._through_bracket(self.at)
        if "|" in bracket:
            self._refuse(bracket, "Only random intercepts are, each added as + (1|group).")
        self.at += 1
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"the formula's brackets are over the limit of {MAX_DEPTH} deep.")
        terms = self._sum([])
        self._expect(")")
        self.depth -= 1
        return terms

    def _name(self) -> str:
        token = self.tokens[self.at]
        if not _NAME.fullmatch(token):
            self._refuse(token)
        if self.tokens[self.at + 1] == "(":
            advice = "Functions are not run: make a column of the result and name that."
            self._refuse(self._through_bracket(self.at), advice)
        self.at += 1
        self.names.append(token.strip("`"))
        return self.names[-1]

    def _crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        crossed = (sorted({*a, *b}, key=self.names.index) for a in left for b in right)
        return self._distinct([tuple(term) for term in crossed])

    def _distinct(self, terms: list[Term]) -> list[Term]:
        distinct = list(dict.fromkeys(terms))
        if len(distinct) > MAX_TERMS:
            raise InputError(f"the formula expands to over the limit of {MAX_TERMS} terms.")
        return distinct

    def _take(self, *wanted: str) -> str:
        token = self.tokens[self.at]
        if token not in wanted:
            return ""
        self.at += 1
        return token

    def _expect(self, token: str) -> None:
        if self.tokens[self.at] != token:
            self._refuse(self.tokens[self.at])
        self.at += 1

    def _through_bracket(self, first: int) -> str:
        """The formula from this token to the end of the next bracket."""
        start, depth = self.found[first].start(), 0
        for match in self.found[first:]:
            depth += (match.group() == "(") - (match.group() == ")")
            if match.group() == ")" and not depth:
                return self.text[start : match.end()]
        raise InputError(f"a bracket is not closed in '{self.text[start:]}'.")

    def _refuse(self, part: str, advice: str = _SUPPORTED) -> NoReturn:
        if not part:
            raise InputError(f"the formula ends too early. {advice}")
        raise InputError(f"'{part}' is not supported here in a formula. {advice}")
