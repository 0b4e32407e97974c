"""`waiting-room demo`: the service, a box office behind it, and a crowd."""
