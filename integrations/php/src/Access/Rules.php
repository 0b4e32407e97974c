<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Response;

/**
 * What to ask about a request and what to do with the answer. The way back from the line takes
 * two redirects: ?wr_code=… becomes a cookie, then ?wr_check=1 finds out whether the browser kept
 * it. Without that step, a browser that refuses cookies would go round for ever.
 *
 * @internal
 */
final class Rules
{
    public const QUEUE_ID = '/^[A-Za-z0-9_-]{1,64}$/D';
    private const CREDENTIAL = '#^[A-Za-z0-9._~+/=-]{1,4096}$#D';

    public function __construct(
        private readonly Checker $checker,
        private readonly string $publicUrl,
        private readonly int $refusalStatus,
        private readonly bool $failOpen,
    ) {
    }

    /**
     * @param string|null $subject null without a pin, and empty when the site knows of no user
     *
     * @return Response|array|null a refusal, the session, or null when failing open
     */
    public function decide(Visit $visit, string $queueId, ?string $subject): Response|array|null
    {
        if (!preg_match(self::QUEUE_ID, $queueId)) {
            return Replies::explanation($visit, 404, 'not_found', $queueId);
        }
        $answer = $this->ask($visit, $queueId, $subject);
        if ($answer->session || ($answer->outage && $this->failOpen)) {
            $isOnTheWayBack = null !== $visit->code || $visit->checksCookie;

            return $isOnTheWayBack ? Replies::redirect($visit->cleanUrl()) : $answer->session;
        }

        return match (true) {
            null !== $answer->token => Replies::keepToken($visit, $queueId, $answer->token),
            null !== $answer->refusal => $this->refusal($visit, $queueId, $answer->refusal),
            default => Replies::explanation($visit, 503, 'unavailable', $queueId),
        };
    }

    private function ask(Visit $visit, string $queueId, ?string $subject): Answer
    {
        if (null !== $visit->code) {
            return preg_match(self::CREDENTIAL, $visit->code)
                ? $this->checker->exchangeCode($visit->code, $queueId)
                : Answer::noSession();
        }
        $token = $visit->token($queueId);
        if (!preg_match(self::CREDENTIAL, $token)) {
            return $this->failOpen ? $this->checker->checkQueue($queueId) : Answer::noSession();
        }

        return '' === $subject
            ? new Answer(refusal: 'wrong_subject')
            : $this->checker->checkToken($token, $queueId, $subject);
    }

    private function refusal(Visit $visit, string $queueId, string $reason): Response
    {
        $page = "$this->publicUrl/wait/$queueId?returnTo=".rawurlencode($visit->cleanUrl());
        if (null !== $visit->code) {
            // The code is spent or late, but the cookie that it once gave may be good.
            if ('' !== $visit->token($queueId)) {
                return Replies::redirect($visit->cleanUrl());
            }
        } elseif ($visit->checksCookie) {
            if ('wrong_subject' === $reason) {
                return Replies::explanation($visit, 403, $reason, $queueId);
            }
            $page .= 'session_ended' === $reason ? '' : '&problem=cookies';
        } elseif (!$visit->wantsPage || !$visit->isRead) {
            // A redirect would drop a form's fields, and return by GET to an address for POST.
            return Replies::explanation($visit, $this->refusalStatus, $reason, $queueId);
        }

        return Replies::redirect($page, ['X-Waiting-Room-Reason' => $reason]);
    }
}
