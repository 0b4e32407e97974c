"""The connection pool, the migrations, and what every table is made of."""
