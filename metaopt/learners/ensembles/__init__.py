"""Boosted trees and random forests, trained by a library and then stored as flat arrays."""
