"""What e-mail needs beyond a channel, because anyone can type anyone's address."""
