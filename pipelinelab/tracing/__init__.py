"""Runs a pipeline and records it. Private: import the public names from `pipelinelab`."""
