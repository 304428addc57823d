"""A form is made of cells of raw values, trees and terms over those cells, and heads."""
