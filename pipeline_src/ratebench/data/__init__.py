"""Reading tables and networks as people save them."""
