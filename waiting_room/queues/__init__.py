"""Queues and tickets across both stores."""
