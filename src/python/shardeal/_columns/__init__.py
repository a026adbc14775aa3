"""Samples as named columns, which the library's rules then make fields of.

table    a run of samples as columns, and its encoding for the library
builder  single samples into a table
samples  what `write`, `Writer` and `stream` take: dicts, `atoms` and `graphs`
"""
