"""One section of the page per study: its findings in words, its figures and its tables."""
