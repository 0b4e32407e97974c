<?php

declare(strict_types=1);

namespace App;

use Symfony\Component\HttpFoundation\JsonResponse;
use Symfony\Component\HttpFoundation\RedirectResponse;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;
use Symfony\Component\HttpKernel\Exception\AccessDeniedHttpException;
use WaitingRoom\ApiException;
use WaitingRoom\Client;
use WaitingRoom\RequireSession;
use WaitingRoom\WebhookVerifier;

/** A match's sale, in the order in which it happens. */
final class SaleController
{
    public function __construct(private readonly Client $waitingRoom, private readonly Shop $shop)
    {
    }

    /** Staff publish a match. Put this behind your admin firewall. */
    public function publish(string $match, Request $request): Response
    {
        $queue = $this->waitingRoom->createQueue([
            'externalId' => $match,
            'name' => $request->request->get('name'),
            'capacity' => $request->request->getInt('shoppers', 100),
            'sessionTtlSeconds' => 600,
            'maxExtensionSeconds' => 900,
            'joinPolicy' => 'backend',
            'allowedOrigins' => [$request->getSchemeAndHttpHost()],
        ]);
        if (!$this->shop->find('match', $match)) {
            $this->shop->save('match', $match, ['queueId' => $queue['id'], 'seats' => $request->request->getInt('seats')]);
        }

        return new JsonResponse(['queueId' => $queue['id']]);
    }

    /** A signed-in fan takes a place in line, or gets the one they already have. */
    public function buy(string $match, Request $request): Response
    {
        $user = $this->shop->userOf($request) ?? throw new AccessDeniedHttpException('Sign in first');
        try {
            $ticket = $this->waitingRoom->join($this->shop->queueOf($request), $user);
        } catch (ApiException $error) {
            return 'queue_closed' === $error->problemCode ? new Response('Sold out', 409) : throw $error;
        }
        $checkout = $request->getUriForPath('/matches/'.rawurlencode($match).'/checkout');

        return new RedirectResponse($this->waitingRoom->waitingPageUrl($ticket, $checkout));
    }

    #[RequireSession]
    public function checkout(array $waitingRoom): Response
    {
        $until = htmlspecialchars($waitingRoom['sessionExpiresAt']);

        return new Response("<!doctype html><title>Checkout</title><form method=post>Your turn lasts until $until. <button>Pay</button></form>");
    }

    /** The fan leaves for the payment provider, and must not lose their turn while there. */
    #[RequireSession]
    public function pay(string $match, array $waitingRoom): Response
    {
        $until = new \DateTimeImmutable('+15 minutes');
        try {
            $this->waitingRoom->extend($waitingRoom['ticketId'], $until);
        } catch (ApiException $error) {
            // A fan who has used up the extension pays in the time that is left.
            if ('extension_refused' !== $error->problemCode) {
                throw $error;
            }
        }
        $this->shop->save('payment', $waitingRoom['ticketId'], ['match' => $match, 'state' => 'pending']);

        return new JsonResponse(['payment' => $waitingRoom['ticketId']]);
    }

    /** The provider confirms, perhaps more than once. Verify its signature here. */
    public function paid(string $payment): Response
    {
        $record = $this->shop->get('payment', $payment);
        $match = $this->shop->get('match', $record['match']);
        if ('pending' === $record['state']) {
            $record['state'] = $match['seats']-- > 0 ? 'paid' : 'refunded';
            $this->shop->save('match', $record['match'], $match);
            $this->shop->save('payment', $payment, $record);
        } elseif ('dropped' === $record['state']) {
            // The money came after the turn had ended, so it goes back.
            $record['state'] = 'refunded';
            $this->shop->save('payment', $payment, $record);
        }
        // Close first, or the slot would go to a fan who has nothing left to buy.
        if ($match['seats'] <= 0) {
            $this->waitingRoom->close($match['queueId'], 'sold_out');
        }
        $this->waitingRoom->complete($payment);

        return new JsonResponse(['state' => $record['state']]);
    }

    /** A turn that ends without a payment drops the order. */
    public function events(Request $request, WebhookVerifier $webhooks): Response
    {
        $event = $webhooks->verify($request);
        $record = $this->shop->find('payment', $event['data']['ticketId']);
        $ended = \in_array($event['type'], ['ticket.session_expired', 'ticket.cancelled'], true);
        if ($ended && 'pending' === ($record['state'] ?? null)) {
            $this->shop->save('payment', $event['data']['ticketId'], ['state' => 'dropped'] + $record);
        }

        return new Response('', 204);
    }
}
