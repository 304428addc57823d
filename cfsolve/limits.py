"""Stated limits, well above real use. Input past one of them is refused before any long work starts."""

MAX_FEATURES = 10_000  # columns of the data
MAX_TABLE_COLUMNS = 20_000  # of a table file, with those that no model uses
MAX_CATEGORIES = 50_000  # per feature; for a group, its combinations
MAX_SPECIAL_CODES = 100  # of one column
MAX_RELATED_FEATURES = 500  # among which Schema.suggest looks for relations; with more, it makes its other choices
MAX_DERIVED = 200  # columns of a schema
MAX_RULES = 1_000
MAX_RULE_LENGTH = 5_000  # characters
MAX_RULE_DEPTH = 50  # levels of nesting
MAX_COMPARED_CATEGORIES = 200  # of two features that a rule compares with each other
MAX_SCHEMA_BYTES = 100_000_000  # of a schema file
MAX_LEAVES = 20_000_000  # over all trees of a model
MAX_CATEGORY_BITS = 8_000_000_000  # over the distinct splits on categories, the categories of each one's feature
MAX_GRID_VALUES = 5_000_000  # of a number that passes through a step which is read by running it
MAX_GRID_RUNS = 16_384  # into which such a number's values are merged
MAX_GOALS = 10_000  # combinations of classes that several models may move to, for an exact search with no target
MAX_GROUPS = 1_000  # that an audit compares
MAX_STATISTIC_ENTRIES = 200_000_000  # over CatBoost's distinct splits on target statistics, the combinations in each
MAX_STATISTIC_SPLITS = 10_000_000  # on single columns, that those splits stand for over all trees
