"""The big run: a whole crowd on live sockets through a sale, and then a killed worker."""
