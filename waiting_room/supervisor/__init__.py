"""`serve`: checks and prepares the stores, then keeps one process running for each job."""
