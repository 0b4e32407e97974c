"""Push credentials and texts, webhook endpoints, and the table of deliveries."""
