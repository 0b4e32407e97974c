<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Response;

/**
 * The service's gate decides. Only what must cost no call is decided here: a live session, an open
 * path, a newcomer who has to join the line, and an outage.
 *
 * @internal
 */
final class Rules
{
    public const QUEUE_ID = '/^[A-Za-z0-9_-]{1,64}$/D';

    public function __construct(
        private readonly Checker $checker,
        private readonly string $publicUrl,
        private readonly int $refusalStatus,
        private readonly bool $failOpen,
        private readonly \SensitiveParameterValue $siteKey,
        private readonly \Closure $clientAddress,
    ) {
    }

    /**
     * The answer is a yes, or has a reply.
     *
     * @param string|null $subject null without a pin, and empty when the site knows of no user
     */
    public function decide(Visit $visit, ?string $subject): Answer
    {
        if (!preg_match(self::QUEUE_ID, $visit->queueId)) {
            return new Answer(reply: Replies::noSuchQueue($visit));
        }
        [$status, $failure] = [$this->checker->statusOf($visit->queueId), null];
        // The line is no place to send anyone while the service is down.
        $mustBeSure = $visit->isNewcomer() && !$status->alwaysOn && ($this->failOpen || $status->hasFailed);
        if ($mustBeSure || microtime(true) >= $status->goodUntil) {
            [$status, $failure] = $this->checker->readStatus($visit->queueId);
        }
        $isOpen = $status->opens($visit);
        if ($isOpen && !$visit->isOnTheWayBack) {
            return new Answer(admitted: true);
        }

        $answer = $visit->isNewcomer() && !$status->alwaysOn
            ? $failure ?? $this->toWaitingPage($visit)
            : $this->bySession($visit, $subject) ?? $this->byGate($visit, $subject, $status);
        if (($this->failOpen || $isOpen) && $answer->tellsOfAnOutage()) {
            return $visit->isOnTheWayBack ? new Answer(reply: Replies::redirect($visit->cleanUrl)) : new Answer(admitted: true);
        }

        return $answer->admitted || $answer->reply ? $answer : new Answer(reply: Replies::unavailable($visit));
    }

    private function toWaitingPage(Visit $visit): Answer
    {
        $reason = ['X-Waiting-Room-Reason' => 'invalid_credentials'];

        return new Answer(reply: Replies::redirect($visit->waitingPage($this->publicUrl), $reason));
    }

    private function bySession(Visit $visit, ?string $subject): ?Answer
    {
        $hasToken = preg_match(Visit::CREDENTIAL, $visit->token) && !str_starts_with($visit->token, 'hold.');

        return $hasToken && '' !== $subject && !$visit->isOnTheWayBack
            ? $this->checker->checkToken($visit->token, $visit->queueId, $subject)
            : null;
    }

    private function byGate(Visit $visit, ?string $subject, Status $status): Answer
    {
        $key = $this->siteKey->getValue();
        $headers = Gate::description($visit, $key ? (string) ($this->clientAddress)($visit->request) : '');
        if (null === $headers) {
            return new Answer(reply: new Response('', 414, ['Cache-Control' => 'no-store']));
        }
        $answer = $this->checker->askGate($visit->queueId, [
            'middleware' => 'true',
            'redirect' => 'true',
            'subject' => $subject,
            'refusalStatus' => 401 === $this->refusalStatus ? null : $this->refusalStatus,
            'failOpen' => $this->failOpen ? 'true' : null,
        ], $headers + array_filter(['x-waiting-room-base' => $this->publicUrl, 'x-waiting-room-key' => $key]));
        if ($answer->outage && $this->failOpen && !$status->hasFailed) {
            // A flood of newcomers, or one odd request, must not be able to open the site.
            return $this->checker->readStatus($visit->queueId)[1] ?? new Answer();
        }

        return $answer;
    }
}
