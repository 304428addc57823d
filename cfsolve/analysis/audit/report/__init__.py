"""An audit in words, tables and plots."""
