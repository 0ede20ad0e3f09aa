"""Boosted trees and random forests: grown by a library, then kept and applied as flat arrays."""
