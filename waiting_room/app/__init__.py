"""A web worker: the API, the waiting page and the sockets, on one listening socket."""
