"""The background loops. There is no leader: any number of processes may run all of them."""
