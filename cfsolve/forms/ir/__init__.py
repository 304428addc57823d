"""What a form is made of: cells of raw values, trees and terms over them, and heads."""
