from waiting_room.queues import relay
from waiting_room.queues.relay import BATCH_SIZE, Superseded, lock_history
from waiting_room.services import Services

__all__ = ["BATCH_SIZE", "Relay", "Superseded", "lock_history"]


def Relay(services: Services) -> relay.Relay:
    return services.relay
