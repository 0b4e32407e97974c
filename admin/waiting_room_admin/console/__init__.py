"""The operators' console: a static application that calls the public API."""
