"""Batches of atoms, as the frameworks for interatomic potentials take them.

`frames` reads a batch, whatever forms its fields have. Each other module gives that one framework's
form, and is imported when it is first used, since it imports its framework.
"""
