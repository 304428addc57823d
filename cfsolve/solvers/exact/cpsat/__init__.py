"""The CP-SAT route, which takes every form, target and rule."""
