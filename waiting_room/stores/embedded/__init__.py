"""The Valkey and Postgres that the service runs for itself when it is given no URLs."""
