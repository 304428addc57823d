"""Stores results and audits as versioned JSON Lines, with the hashes that let someone else confirm them."""
