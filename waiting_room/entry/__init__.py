"""Who may join: identity tokens, the proof-of-work challenge, and the client's address."""
