"""The page on which visitors wait, and the branding that a tenant gives it."""
