"""Everything that extends uvicorn: its limits, and the requests served without ASGI."""
