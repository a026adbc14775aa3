"""The formats that Python's libraries read for `pack`. request.py says what a reader is."""
