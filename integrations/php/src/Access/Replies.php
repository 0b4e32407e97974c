<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Response;

/**
 * The few replies that need no service, and what a cookie does to the site's own response.
 *
 * @internal
 */
final class Replies
{
    private const RETRY_SECONDS = 2;
    /** Each of these can make some cache share a response, whatever the others say. */
    private const CACHING = '/^((.*-)?cache-control|(surrogate|edge)-control|(x-accel-)?expires)$/';

    /** A cache that shared this response would give everybody one visitor's session. */
    public static function addCookies(Response $response, array $cookies): void
    {
        foreach (preg_grep(self::CACHING, $response->headers->keys()) as $name) {
            $response->headers->remove($name);
        }
        $response->headers->add([
            'Cache-Control' => 'private, no-store',
            'CDN-Cache-Control' => 'no-store',
            'Surrogate-Control' => 'no-store',
        ]);
        $response->headers->set('Set-Cookie', $cookies, false);
    }

    public static function redirect(string $location, array $headers = []): Response
    {
        return new Response('', 302, ['Location' => $location, 'Cache-Control' => 'no-store', ...$headers]);
    }

    public static function noSuchQueue(Visit $visit): Response
    {
        $detail = 'There is no such queue.';

        return self::explanation($visit, 404, 'not_found', $detail, 'text/plain', $detail);
    }

    public static function unavailable(Visit $visit): Response
    {
        $detail = 'Your place in line cannot be checked right now. Try again in a moment.';
        $response = self::explanation($visit, 503, 'unavailable', $detail, 'text/html', OutagePage::for($visit));
        $response->headers->set('Retry-After', (string) self::RETRY_SECONDS);

        return $response;
    }

    /** A page for a browser, a problem body for an app. */
    private static function explanation(Visit $visit, int $status, string $reason, string $detail, string $type, string $page): Response
    {
        $problem = json_encode([
            'type' => 'about:blank',
            'title' => Response::$statusTexts[$status],
            'status' => $status,
            'code' => $reason,
            'detail' => $detail,
            'queueId' => $visit->queueId,
        ], \JSON_INVALID_UTF8_SUBSTITUTE);

        return new Response($visit->wantsPage ? $page : $problem, $status, [
            'Content-Type' => $visit->wantsPage ? "$type; charset=utf-8" : 'application/problem+json',
            'Cache-Control' => 'no-store',
            'X-Waiting-Room-Reason' => $reason,
        ]);
    }
}
