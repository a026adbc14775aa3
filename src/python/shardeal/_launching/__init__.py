"""The process's place in its job, and what the ranks do together."""
