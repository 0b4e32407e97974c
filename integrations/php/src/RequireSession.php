<?php

declare(strict_types=1);

namespace WaitingRoom;

/**
 * Only admitted visitors reach this controller, or every action of this class. An argument
 * `?array $waitingRoom` receives their session.
 */
#[\Attribute(\Attribute::TARGET_CLASS | \Attribute::TARGET_METHOD | \Attribute::TARGET_FUNCTION)]
final class RequireSession
{
    /**
     * @param string|null $queue a queue's id, in place of the listener's `queue`
     */
    public function __construct(public readonly ?string $queue = null)
    {
    }
}
