"""What every HTTP route shares: the route table, credentials, input, problems and CORS."""
