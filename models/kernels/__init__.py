"""Tuned implementations of the networks' inner loops, behind one function each.

Each module has a plain reference implementation, against which the tuned ones are tested.
"""
