"""The explainer and its tools answer questions about single rows."""
