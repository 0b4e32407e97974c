<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Response;
use Symfony\Contracts\HttpClient\ResponseInterface;

/**
 * How a request is described to the gate, and how the gate's reply is read.
 *
 * @internal
 */
final class Gate
{
    // Together these stay under the service's limit, so that no visitor can make a call fail.
    private const MAX_URL_LENGTH = 9000;
    private const MAX_HEADER_LENGTH = 2048;
    private const MAX_OTHER_COOKIES = 16;

    private const PASSED_ON = [
        'accept', 'accept-language', 'user-agent', 'referer', 'origin', 'upgrade-insecure-requests',
        'sec-fetch-mode', 'sec-fetch-site', 'hx-request', 'hx-boosted', 'hx-current-url',
        'access-control-request-method', 'content-type', 'x-http-method-override',
    ];
    private const RELAYED = '/^(location|content-type|cache-control|retry-after|www-authenticate|vary|hx-redirect'
        .'|content-security-policy|referrer-policy|access-control-.*|x-waiting-room-(reason|page))$/';

    /** Null for a path that is too long, since one that was cut might become an open one. */
    public static function description(Visit $visit, string $address): ?array
    {
        $page = $visit->origin.$visit->path;
        $url = '' === $visit->query || \strlen("$page?$visit->query") > self::MAX_URL_LENGTH ? $page : "$page?$visit->query";
        if (\strlen($url) > self::MAX_URL_LENGTH) {
            return null;
        }
        $given = array_combine(self::PASSED_ON, array_map($visit->header(...), self::PASSED_ON)) + [
            'x-forwarded-method' => $visit->method,
            'x-forwarded-content-length' => $visit->header('transfer-encoding') ?: $visit->header('content-length'),
            'x-waiting-room-address' => $address,
        ];
        $headers = array_map(
            static fn (string $value): string => substr(Visit::escaped($value, '/[^ -~]/'), 0, self::MAX_HEADER_LENGTH),
            $given,
        );
        $token = $visit->sessionHeader;
        $headers += '' === $token
            ? ['cookie' => self::ourCookies($visit)]
            : ['x-session-token' => preg_match(Visit::CREDENTIAL, $token) ? $token : 'malformed'];

        return array_filter($headers, strlen(...)) + ['x-waiting-room-url' => $url];
    }

    /** Null for a reply that is not the gate's. */
    public static function answerIn(ResponseInterface $response, string $queueId): ?Answer
    {
        [$status, $headers] = [$response->getStatusCode(), $response->getHeaders(false)];
        // A load balancer in between may add cookies and headers of its own.
        $cookies = array_values(preg_grep('/^wr_/', $headers['set-cookie'] ?? []));
        if (200 === $status) {
            return self::admission($headers, $cookies, $queueId);
        }
        $isAStep = \in_array($status, [302, 401], true) && ['no-store'] === ($headers['cache-control'] ?? null);
        if (!$isAStep && !($status >= 400 && isset($headers['x-waiting-room-reason']))) {
            return null;
        }
        $relayed = array_intersect_key($headers, array_flip(preg_grep(self::RELAYED, array_keys($headers))));

        return new Answer(reply: new Response($response->getContent(false), $status, $relayed + ['set-cookie' => $cookies]));
    }

    private static function admission(array $headers, array $cookies, string $queueId): ?Answer
    {
        $session = array_map(static fn (string $name): ?string => $headers["x-waiting-room-$name"][0] ?? null, [
            'ticketId' => 'ticket',
            'queueId' => 'queue',
            'tenantId' => 'tenant',
            'subject' => 'subject',
            'sessionExpiresAt' => 'expires',
        ]);
        if (\in_array(null, $session, true)) {
            return null;
        }
        if ('' === implode('', $session)) {
            return new Answer(admitted: true, cookies: $cookies);
        }
        $session['subject'] = '' === $session['subject'] ? null : rawurldecode($session['subject']);

        return $queueId === $session['queueId'] && '' !== $session['ticketId'] ? new Answer(true, $session, $cookies) : null;
    }

    /** Of other queues, the gate needs only the names, so that it can remove the oldest. */
    private static function ourCookies(Visit $visit): string
    {
        $own = Visit::COOKIE_PREFIX."$visit->queueId=";
        preg_match_all('/(?:^|;)\s*('.Visit::COOKIE_PREFIX.'\w{1,64}=)/', $visit->cookies, $found);
        $others = \array_slice(array_diff($found[1], [$own]), 0, self::MAX_OTHER_COOKIES);
        $tokens = preg_grep(Visit::CREDENTIAL, $visit->cookieTokens);

        return implode('; ', [...$others, ...array_map(static fn (string $token): string => $own.$token, $tokens)]);
    }
}
