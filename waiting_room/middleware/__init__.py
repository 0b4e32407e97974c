"""Links to the Python middleware's files, which the gate shares and the demo runs."""
