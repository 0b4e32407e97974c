"""Everything that is signed or encrypted with the root secret."""

from waiting_room.tokens.keyring import Keyring, UnreadableCiphertext
from waiting_room.tokens.visitor import SessionClaims, TicketClaims, Tokens

__all__ = ["Keyring", "SessionClaims", "TicketClaims", "Tokens", "UnreadableCiphertext"]
