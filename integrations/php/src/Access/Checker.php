<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Psr\Log\LoggerInterface;
use Symfony\Component\HttpClient\Exception\TransportException;
use Symfony\Contracts\HttpClient\Exception\DecodingExceptionInterface;
use Symfony\Contracts\HttpClient\Exception\TransportExceptionInterface;
use Symfony\Contracts\HttpClient\HttpClientInterface;
use Symfony\Contracts\HttpClient\ResponseInterface;

/**
 * Asks the waiting room, each time within one deadline.
 *
 * @internal
 */
final class Checker
{
    private const STATUS_SECONDS = 5;

    public function __construct(
        private readonly HttpClientInterface $http,
        private readonly string $url,
        private readonly float $timeoutSeconds,
        private readonly SharedCache $cache,
        private readonly LoggerInterface $logger,
    ) {
    }

    public function statusOf(string $queueId): Status
    {
        return $this->cache->statusOf($queueId);
    }

    /** @return array{Status, ?Answer} after a failure, what was last known and that failure */
    public function readStatus(string $queueId): array
    {
        $known = $this->statusOf($queueId);
        $read = static function (ResponseInterface $response) use (&$known): ?Answer {
            if (404 === $response->getStatusCode() && 'not_found' === ($response->toArray(false)['code'] ?? null)) {
                $known = new Status();

                return null;
            }
            ['alwaysOn' => $alwaysOn, 'openPaths' => $paths] = self::bodyOf($response) + ['alwaysOn' => null, 'openPaths' => null];
            if (!\is_bool($alwaysOn) || !\is_array($paths) || $paths !== array_filter($paths, is_string(...))) {
                throw new \UnexpectedValueException('no status');
            }
            $known = new Status($alwaysOn, $paths);

            return null;
        };
        $failure = $this->call("/queues/$queueId/status", [], $this->deadline(), $read);
        $status = new Status($known->alwaysOn, $known->openPaths, microtime(true) + self::STATUS_SECONDS, null !== $failure);
        $this->cache->keepStatus($queueId, $status);

        return [$status, $failure];
    }

    /** Null if the token is for the gate to judge. */
    public function checkToken(#[\SensitiveParameter] string $token, string $queueId, ?string $subject): ?Answer
    {
        $deadline = $this->deadline();
        $key = "$token $queueId $subject";
        $read = function (ResponseInterface $response) use ($key, $queueId, $deadline): ?Answer {
            // After a 503 the gate may still have room for a visitor whose session is in doubt.
            if (\in_array($response->getStatusCode(), [401, 410, 503], true)) {
                return null;
            }
            $session = self::bodyOf($response);
            if ($queueId !== ($session['queueId'] ?? null)) {
                throw new \UnexpectedValueException('no session of this queue');
            }
            preg_match('/\bmax-age=(\d+)/', $response->getHeaders()['cache-control'][0] ?? '', $maxAge);
            $askedAt = $deadline - $this->timeoutSeconds;
            $endsAt = (float) date_create($session['sessionExpiresAt'])->format('U.u');
            $this->cache->keep($key, $session, min($askedAt + (int) ($maxAge[1] ?? 0), $endsAt));

            return new Answer(true, $session);
        };
        $request = ['auth_bearer' => $token, 'query' => ['queueId' => $queueId, 'subject' => $subject]];

        return $this->cache->findOrAsk($key, $deadline, fn (): ?Answer => $this->call('/access', $request, $deadline, $read));
    }

    public function askGate(string $queueId, array $query, #[\SensitiveParameter] array $headers): Answer
    {
        $read = static fn (ResponseInterface $response): Answer => Gate::answerIn($response, $queueId) ?? self::reject($response);
        $answer = $this->call("/gate/$queueId", ['query' => $query, 'headers' => $headers], $this->deadline(), $read);
        if ($answer->reply && $answer->tellsOfAnOutage()) {
            $this->outage('status 503');
        }

        return $answer;
    }

    private static function bodyOf(ResponseInterface $response): array
    {
        return 200 === $response->getStatusCode() ? $response->toArray() : self::reject($response);
    }

    private static function reject(ResponseInterface $response): never
    {
        $status = $response->getStatusCode();

        throw $status >= 500 ? new TransportException("status $status") : new \UnexpectedValueException("status $status");
    }

    private function deadline(): float
    {
        return microtime(true) + $this->timeoutSeconds;
    }

    private function call(string $path, #[\SensitiveParameter] array $request, float $deadline, \Closure $read): ?Answer
    {
        // To the HTTP client, 0 means no limit.
        $seconds = max($deadline - microtime(true), 0.001);
        $request += ['timeout' => $seconds, 'max_duration' => $seconds, 'max_redirects' => 0];
        try {
            return $read($this->http->request('GET', $this->url.$path, $request));
        } catch (TransportExceptionInterface $error) {
            return $this->outage($error->getMessage());
        } catch (DecodingExceptionInterface|\UnexpectedValueException $error) {
            $this->logger->error('Is {url} a waiting room? {cause}', ['url' => $this->url, 'cause' => $error->getMessage()]);

            return new Answer();
        }
    }

    private function outage(string $cause): Answer
    {
        $this->logger->warning('The waiting room is unavailable: {cause}', ['cause' => $cause]);

        return new Answer(outage: true);
    }
}
