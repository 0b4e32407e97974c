"""What happened in each queue: its tickets, events and sums, kept in Postgres."""
