"""Sockets: a visitor follows one ticket, on whichever instance the connection reaches."""
