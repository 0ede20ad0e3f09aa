"""Whole resolvers: those that users build by name, and those combined from specialists."""
