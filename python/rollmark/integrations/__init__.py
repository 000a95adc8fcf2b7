"""Adapters for TRL, verl and transformers. Importing one changes nothing in its tool."""
