<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Response;

/**
 * What the waiting room said. With nothing set, its reply made no sense, which is never a reason
 * to fail open.
 *
 * @internal
 */
final class Answer
{
    /**
     * @param list<string> $cookies for the site's own response
     * @param Response|null $reply sent in place of the site's
     */
    public function __construct(
        public readonly bool $admitted = false,
        public readonly ?array $session = null,
        public readonly array $cookies = [],
        public readonly ?Response $reply = null,
        public readonly bool $outage = false,
    ) {
    }

    /** A crawler's 503 is a refusal. */
    public function tellsOfAnOutage(): bool
    {
        return $this->outage
            || ($this->reply?->isServerError() && 'line' !== $this->reply->headers->get('X-Waiting-Room-Reason'));
    }
}
