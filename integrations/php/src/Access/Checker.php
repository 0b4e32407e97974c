<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Psr\Log\LoggerInterface;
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
    public function __construct(
        private readonly HttpClientInterface $http,
        private readonly string $url,
        private readonly float $timeoutSeconds,
        private readonly SharedCache $cache,
        private readonly LoggerInterface $logger,
    ) {
    }

    public function checkToken(string $token, string $queueId, ?string $subject): Answer
    {
        $deadline = $this->deadline();
        $key = "$token $queueId $subject";
        $accept = function (array $session, ResponseInterface $response) use ($key, $queueId, $deadline): Answer {
            if ($queueId !== ($session['queueId'] ?? null)) {
                throw new \UnexpectedValueException('no session of this queue');
            }
            preg_match('/\bmax-age=(\d+)/', $response->getHeaders()['cache-control'][0] ?? '', $maxAge);
            $askedAt = $deadline - $this->timeoutSeconds;
            $endsAt = (float) date_create($session['sessionExpiresAt'])->format('U.u');
            $this->cache->keep($key, $session, min($askedAt + (int) ($maxAge[1] ?? 0), $endsAt));

            return new Answer(session: $session);
        };
        $request = ['auth_bearer' => $token, 'query' => ['queueId' => $queueId, 'subject' => $subject]];

        return $this->cache->findOrAsk(
            $key,
            $deadline,
            fn (): Answer => $this->call('GET', '/access', $request, $deadline, $accept),
        );
    }

    public function exchangeCode(string $code, string $queueId): Answer
    {
        return $this->call(
            'POST',
            '/access/exchange',
            ['json' => ['code' => $code, 'queueId' => $queueId]],
            $this->deadline(),
            static fn (array $body): Answer => new Answer(token: $body['sessionToken'] ?? null),
        );
    }

    /** Could a visitor without a token join this queue right now? */
    public function checkQueue(string $queueId): Answer
    {
        return $this->call('GET', "/queues/$queueId/status", [], $this->deadline(), null);
    }

    private function deadline(): float
    {
        return microtime(true) + $this->timeoutSeconds;
    }

    /** Without `$accept`, all that counts is whether the service answers. */
    private function call(string $method, string $path, array $request, float $deadline, ?\Closure $accept): Answer
    {
        // To the HTTP client, 0 means no limit.
        $seconds = max($deadline - microtime(true), 0.001);
        $request += ['timeout' => $seconds, 'max_duration' => $seconds, 'max_redirects' => 0];
        try {
            $response = $this->http->request($method, $this->url.$path, $request);
            $status = $response->getStatusCode();

            return match (true) {
                $status >= 500 => $this->outage("status $status"),
                null === $accept => Answer::noSession(),
                200 === $status => $accept($response->toArray(), $response),
                401 === $status, 410 === $status => new Answer(refusal: $response->toArray(false)['code'] ?? null),
                default => throw new \UnexpectedValueException("status $status"),
            };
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
