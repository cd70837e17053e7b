"""The compiled simulator: `LANES` seeds advance together, and cells share their draws."""
