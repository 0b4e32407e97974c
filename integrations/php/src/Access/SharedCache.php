<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

/**
 * Confirmed sessions and each queue's status, in APCu, where PHP-FPM's workers share them.
 *
 * APCu drops an expired entry only when it meets it again, and empties itself when it is full,
 * the application's entries included. So each key maps to one of a fixed number of slots, and
 * replaces what was there.
 *
 * @internal
 */
final class SharedCache
{
    private const POLL_MICROSECONDS = 1000;
    private const STATUS_SLOTS = 10_000;

    private readonly bool $hasApcu;
    private readonly bool $enabled;

    public function __construct(private readonly string $serviceUrl, private readonly int $slots)
    {
        $this->hasApcu = \function_exists('apcu_enabled') && apcu_enabled();
        $this->enabled = $slots > 0 && $this->hasApcu;
    }

    public function statusOf(string $queueId): Status
    {
        $digest = $this->digest($queueId);
        [$owner, $fields] = ($this->hasApcu ? apcu_fetch(self::statusSlot($digest)) : null) ?: [null, []];

        return $owner === $digest ? new Status(...$fields) : new Status();
    }

    public function keepStatus(string $queueId, Status $status): void
    {
        if ($this->hasApcu) {
            $digest = $this->digest($queueId);
            apcu_store(self::statusSlot($digest), [$digest, (array) $status]);
        }
    }

    /**
     * While one worker asks, the others wait for its yes. They ask for themselves if none comes.
     *
     * @param \Closure(): ?Answer $ask
     */
    public function findOrAsk(string $key, float $deadline, \Closure $ask): ?Answer
    {
        if (!$this->enabled) {
            return $ask();
        }
        if ($answer = $this->find($key)) {
            return $answer;
        }
        $lock = 'waiting_room.asking.'.$this->digest($key);
        // The lock expires by itself if its worker is killed.
        if (apcu_add($lock, true, (int) ceil($deadline - microtime(true)))) {
            try {
                return $this->find($key) ?? $ask();
            } finally {
                apcu_delete($lock);
            }
        }
        // Half the time is kept for asking, or a killed worker would look like an outage.
        $patientUntil = (microtime(true) + $deadline) / 2;
        while (apcu_exists($lock) && microtime(true) < $patientUntil) {
            usleep(self::POLL_MICROSECONDS);
        }
        $answer = $this->find($key) ?? $ask();

        // A slow service may have answered the first worker since.
        return $answer?->outage ? $this->find($key) ?? $answer : $answer;
    }

    public function keep(string $key, array $session, float $goodUntil): void
    {
        if ($this->enabled) {
            $digest = $this->digest($key);
            apcu_store($this->slot($digest), [$digest, $goodUntil, $session]);
        }
    }

    private function find(string $key): ?Answer
    {
        $digest = $this->digest($key);
        [$owner, $goodUntil, $session] = apcu_fetch($this->slot($digest)) ?: [null, 0, null];

        return $owner === $digest && microtime(true) < $goodUntil ? new Answer(true, $session) : null;
    }

    /** Other applications in the pool can read APCu, so it never holds a token. */
    private function digest(string $key): string
    {
        return hash('sha256', "$this->serviceUrl $key");
    }

    private static function statusSlot(string $digest): string
    {
        return 'waiting_room.status.v1.'.(hexdec(substr($digest, 0, 7)) % self::STATUS_SLOTS);
    }

    private function slot(string $digest): string
    {
        return 'waiting_room.v1.'.(hexdec(substr($digest, 0, 7)) % $this->slots);
    }
}
