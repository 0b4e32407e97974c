<?php

declare(strict_types=1);

namespace WaitingRoom;

use Symfony\Component\HttpFoundation\Request;

/** Checks a Standard Webhooks signature. */
final class WebhookVerifier
{
    private const TOLERANCE_SECONDS = 300;

    private readonly string $key;

    public function __construct(#[\SensitiveParameter] string $secret)
    {
        $this->key = base64_decode(preg_replace('/^whsec_/', '', trim($secret)), true)
            ?: throw new \InvalidArgumentException('secret must be the whsec_… text that POST /webhooks gave');
    }

    /**
     * @return array the event. It may arrive more than once, under the same `id`
     *
     * @throws InvalidWebhookException
     */
    public function verify(Request $request): array
    {
        $id = $request->headers->get('webhook-id', '');
        $timestamp = $request->headers->get('webhook-timestamp', '');
        if (abs(time() - (int) $timestamp) > self::TOLERANCE_SECONDS) {
            throw new InvalidWebhookException('webhook-timestamp is missing, or over five minutes from now');
        }
        $body = $request->getContent();
        $expected = 'v1,'.base64_encode(hash_hmac('sha256', "$id.$timestamp.$body", $this->key, true));
        foreach (explode(' ', $request->headers->get('webhook-signature', '')) as $signature) {
            if (hash_equals($expected, $signature)) {
                return json_decode($body, true, flags: \JSON_THROW_ON_ERROR);
            }
        }
        throw new InvalidWebhookException('webhook-signature does not match');
    }
}
