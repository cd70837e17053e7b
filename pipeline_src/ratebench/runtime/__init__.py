"""Where cells run and where their results are kept."""
