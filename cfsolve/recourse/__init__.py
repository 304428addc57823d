"""Tools that turn one row's cheapest plan into advice: its options, its reasons and its leeway."""
