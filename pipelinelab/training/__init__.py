"""A small network and its training loop. Private: import `compare` from `pipelinelab`."""
