"""Small tools that know nothing of counterfactuals: text, files, caches and compilation."""
