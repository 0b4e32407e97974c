<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Cookie;
use Symfony\Component\HttpFoundation\Response;

/**
 * Responses sent in place of the site's own.
 *
 * @internal
 */
final class Replies
{
    // Not the session's length: the backend can extend a session after the cookie is set.
    private const COOKIE_SECONDS = 86_400;
    private const RETRY_SECONDS = 2;

    private const DETAILS = [
        'session_ended' => 'Your turn has ended. Go back and reload the page to join the line again.',
        'wrong_subject' => 'This place in line belongs to another account. Sign in with that account.',
        'not_found' => 'There is no such queue.',
        'unavailable' => 'Your place in line cannot be checked right now. Try again in a moment.',
    ];
    private const DEFAULT_DETAIL = 'There is a line for this. Go back and reload the page to join it.';

    public static function redirect(string $location, array $headers = []): Response
    {
        return new Response('', 302, ['Location' => $location, 'Cache-Control' => 'no-store', ...$headers]);
    }

    public static function keepToken(Visit $visit, string $queueId, string $token): Response
    {
        $response = self::redirect($visit->cleanUrl(Visit::COOKIE_CHECK_PARAMETER.'=1'));
        $response->headers->setCookie(Cookie::create(
            Visit::COOKIE_PREFIX.$queueId,
            $token,
            time() + self::COOKIE_SECONDS,
            secure: 0 === stripos($visit->origin, 'https:'),
            httpOnly: true,
            sameSite: Cookie::SAMESITE_LAX,
        ));

        return $response;
    }

    /** A sentence for a browser, a problem body for an app. */
    public static function explanation(Visit $visit, int $status, string $reason, string $queueId): Response
    {
        $detail = self::DETAILS[$reason] ?? self::DEFAULT_DETAIL;
        $problem = json_encode([
            'type' => 'about:blank',
            'title' => Response::$statusTexts[$status] ?? 'Refused',
            'status' => $status,
            'code' => $reason,
            'detail' => $detail,
            'queueId' => $queueId,
        ], \JSON_INVALID_UTF8_SUBSTITUTE);

        return new Response($visit->wantsPage ? $detail : $problem, $status, [
            'Content-Type' => $visit->wantsPage ? 'text/plain; charset=utf-8' : 'application/problem+json',
            'Cache-Control' => 'no-store',
            'X-Waiting-Room-Reason' => $reason,
            ...match ($status) {
                401 => ['WWW-Authenticate' => 'WaitingRoom'],
                503 => ['Retry-After' => (string) self::RETRY_SECONDS],
                default => [],
            },
        ]);
    }
}
