"""Tells a protected attribute by the words in its name or in its categories."""

import re
from collections.abc import Iterable

from cfsolve.schema.features import Categorical, Feature
from cfsolve.schema.hints import words_in

# A phrase matches neighbouring whole words, also where they are run together.
_NAMES = """
    age, ages, aged, age group, age band, age years, years old, birth, birth day, birth date, birth year, birth place,
    date of birth, year of birth, dob, born, elderly, senior citizen,
    sex, gender, male, female, woman, women, sexual, sexuality, transgender, pregnant, pregnancy, maternity,
    race, racial, ethnic, ethnicity, hispanic, latino, caste, skin color, skin colour, religion, religious,
    nationality, national origin, native country, country of origin, citizen, citizenship, foreign worker, foreigner,
    immigrant, immigration, marital, marital status, marriage, married, divorced, widowed, spouse, personal status,
    civil status, family status, familial, dependents, dependants, children, kids,
    disability, disabled, handicap, veteran, public assistance
"""
PHRASES = {phrase.replace(" ", ""): phrase for phrase in map(str.strip, _NAMES.split(","))}
LONGEST_PHRASE = 3
# Categories that hold two words of one set give a column away, whatever its name.
CATEGORY_WORDS = (
    {"male", "female", "man", "woman", "men", "women"},
    {"married", "unmarried", "divorced", "widowed", "husband", "wife", "single"},
    {"asian", "hispanic", "latino", "caucasian", "african"},
    {"christian", "catholic", "protestant", "muslim", "jewish", "hindu", "buddhist", "sikh"},
)
MOST_CATEGORIES = 50  # Longer lists, such as those of occupations, hold such words by the way.
_ACRONYM_END = re.compile(r"(?<=[A-Z]{2})(?=[a-z])")


def why_protected(feature: Feature) -> str | None:
    """Return what marks the feature as a protected attribute, if anything does."""
    for name in (feature.name, *feature.columns):
        if phrase := _phrase_in(str(name)):
            return f"the {'words' if ' ' in phrase else 'word'} {phrase!r} {'mark' if ' ' in phrase else 'marks'}"
    listed = [part.categories for part in feature.parts if isinstance(part, Categorical)]
    for categories in (*listed, feature.columns):  # The names of dummies end in their categories.
        if len(categories) <= MOST_CATEGORIES and (words := _telling_words(categories)):
            return f"the categories {words[0]!r} and {words[1]!r} mark"
    return None


def _phrase_in(name: str) -> str | None:
    # A name such as AGEgroup can be parted in two ways.
    for words in (words_in(name), words_in(_ACRONYM_END.sub(" ", name))):
        for length in range(LONGEST_PHRASE, 0, -1):
            for start in range(len(words) - length + 1):
                if phrase := PHRASES.get("".join(words[start : start + length])):
                    return phrase
    return None


def _telling_words(categories: Iterable[object]) -> list[str] | None:
    words = {word for category in categories if isinstance(category, str) for word in words_in(category)}
    return next((sorted(words & telling) for telling in CATEGORY_WORDS if len(words & telling) > 1), None)
