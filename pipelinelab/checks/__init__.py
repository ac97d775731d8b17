"""One module per family of faults. Private: import `check` from `pipelinelab`."""
