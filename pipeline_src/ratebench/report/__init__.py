"""Claims, figures and the HTML page, all made from the tables alone."""
