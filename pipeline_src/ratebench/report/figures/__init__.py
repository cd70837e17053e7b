"""The figures. Each answers one question, and is left out if the tables cannot answer it."""
