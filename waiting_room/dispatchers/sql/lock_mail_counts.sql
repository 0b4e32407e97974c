-- $1 ticket, $2 recipient. Everyone locks the ticket first, so nobody deadlocks.
SELECT pg_advisory_xact_lock(7101, hashtext($1::text)), pg_advisory_xact_lock(7102, hashtext($2::text))
