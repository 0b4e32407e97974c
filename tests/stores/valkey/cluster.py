"""A real cluster: three primaries, and a replica of the first."""

from contextlib import ExitStack

from valkey.crc import VALKEY_CLUSTER_HASH_SLOTS, key_slot

from tests.support.sentinel import Member, data_lines, is_in_step, url_of, wait_for
from tests.support.stores import free_port
from waiting_room.stores.embedded.server import HOST

PRIMARIES = 3


def slot_of(queue_id):
    return key_slot(queue_id.encode())


class ValkeyCluster(ExitStack):
    def __init__(self, folder, *, password, tls):
        super().__init__()
        self.password = password
        self.nodes = []
        for number in range(PRIMARIES + 1):
            bus_port = free_port()
            lines = ["cluster-enabled yes", f"cluster-port {bus_port}", "cluster-node-timeout 2000"]
            lines += data_lines(password)
            self.nodes.append(Member(folder / f"node-{number}", lines, password=password, tls=tls))
            self.nodes[-1].bus_port = bus_port
        *self.primaries, self.replica = self.nodes
        # The client must find the others by itself.
        self.url = url_of("+cluster", self.nodes[:1], password=password, tls=tls)

    def __enter__(self):
        first, replica = self.nodes[0], self.replica
        with ExitStack() as starting:
            for epoch, node in enumerate(self.nodes, 1):
                starting.enter_context(node)
                node.id = node.ask("CLUSTER", "MYID")
                node.ask("CLUSTER", "SET-CONFIG-EPOCH", epoch)
            for n, node in enumerate(self.primaries):
                start, end = (VALKEY_CLUSTER_HASH_SLOTS * k // PRIMARIES for k in (n, n + 1))
                node.ask("CLUSTER", "ADDSLOTSRANGE", start, end - 1)
            for n, node in enumerate(self.nodes):
                for other in self.nodes[:n]:
                    node.ask("CLUSTER", "MEET", HOST, other.port, other.bus_port)
            wait_for(lambda: replica.ask("CLUSTER", "REPLICATE", first.id), "the nodes to meet")
            wait_for(lambda: is_in_step(replica) and all(map(_is_up, self.nodes)), "the cluster")
            self.push(starting.pop_all())
        return self

    def owner(self, slot):
        """According to a node that no test stops."""
        ranges = self.nodes[1].ask("CLUSTER", "SLOTS")
        (port,) = (owner[1] for first, last, owner, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def other_than(self, node):
        return next(each for each in self.primaries[1:] if each is not node)

    def begin_move(self, slot, target):
        """Key by key, as `valkey-cli --cluster reshard` does it."""
        source = self.owner(slot)
        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    def move_keys(self, slot, target, most):
        source = self.owner(slot)
        if keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, most):
            login = ("AUTH", self.password)
            source.ask("MIGRATE", HOST, target.port, "", 0, 30_000, *login, "KEYS", *keys)
        return len(keys)

    def finish_move(self, slot, target):
        while self.move_keys(slot, target, 100):
            pass
        for node in target, self.owner(slot):
            node.ask("CLUSTER", "SETSLOT", slot, "NODE", target.id)
        self._wait_for_owner(slot, target)

    def move_at_once(self, slot, target):
        """The atomic migration of Valkey 9."""
        self.owner(slot).ask("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.id)
        self._wait_for_owner(slot, target)

    def _wait_for_owner(self, slot, target):
        wait_for(lambda: self.owner(slot) is target, "the slot to move")


def _is_up(node):
    return "cluster_state:ok" in node.ask("CLUSTER", "INFO")
