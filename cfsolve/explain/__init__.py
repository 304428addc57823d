"""The `Explainer`, and the tools that turn a row's cheapest plan into advice."""
