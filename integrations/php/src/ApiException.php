<?php

declare(strict_types=1);

namespace WaitingRoom;

/** A call that was refused or got no answer. The latter has status 503 and the code `unavailable`. */
final class ApiException extends \RuntimeException
{
    public function __construct(
        public readonly int $status,
        public readonly string $problemCode,
        string $detail,
        ?\Throwable $previous = null,
    ) {
        parent::__construct("$problemCode: $detail", $status, $previous);
    }
}
