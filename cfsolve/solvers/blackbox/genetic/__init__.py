"""A genetic search (Holland, 1975) over plans of at most `k` changes.

Survivors are kept in niches by score, as in MAP-Elites (Mouret and Clune, 2015). A child is made by removing genes and
adding others, as in large neighbourhood search (Shaw, 1998), and the incumbent is improved by a line search.
"""
