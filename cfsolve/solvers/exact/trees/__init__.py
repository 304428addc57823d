"""A branch and bound over boxes of cells (Land and Doig, 1960), for forms that hold only trees."""
