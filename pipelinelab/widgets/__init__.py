"""Controls wired to views. Private: import `explore` from `pipelinelab`."""
