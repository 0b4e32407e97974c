<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

/**
 * What the waiting room said. With nothing set, its reply made no sense, which is never a reason
 * to fail open.
 *
 * @internal
 */
final class Answer
{
    public function __construct(
        public readonly ?array $session = null,
        public readonly ?string $token = null,
        public readonly ?string $refusal = null,
        public readonly bool $outage = false,
    ) {
    }

    public static function noSession(): self
    {
        return new self(refusal: 'invalid_credentials');
    }
}
