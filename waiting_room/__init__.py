"""A self-hosted, multi-tenant virtual waiting room."""
