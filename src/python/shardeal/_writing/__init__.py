"""Files from samples and from results."""
