"""Samplers and their batches, alone and in the hands of a trainer."""
