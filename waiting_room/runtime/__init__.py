"""The processes: `serve` checks the stores, then keeps one running for each job."""
