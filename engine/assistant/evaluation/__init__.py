"""Measures a model by what its workflows do. The requests and their scenarios are model-labelled."""
