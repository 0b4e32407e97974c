"""The queue engine: the only writer of ticket state. One transition is one script in lua/."""
