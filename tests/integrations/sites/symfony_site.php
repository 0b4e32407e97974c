<?php

// The conformance suite's site on Symfony's HttpKernel. python_site.py describes its routes.

declare(strict_types=1);

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\JsonResponse;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;
use Symfony\Component\HttpFoundation\StreamedResponse;
use Symfony\Component\HttpKernel\Controller\ControllerResolver;
use Symfony\Component\HttpKernel\Event\ExceptionEvent;
use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;
use Symfony\Component\HttpKernel\HttpKernel;
use WaitingRoom\RequireSession;
use WaitingRoom\RequireSessionListener;

require dirname(__DIR__).'/vendor/autoload.php';

const SHOP_HEADERS = [
    'Content-Type' => 'application/json',
    'Cache-Control' => 'public, max-age=60',
    'CDN-Cache-Control' => 'max-age=60',
    'Set-Cookie' => 'own=1; Path=/',
];

class Pages
{
    public function free(?array $waitingRoom = null): JsonResponse
    {
        return new JsonResponse(['session' => $waitingRoom]);
    }

    #[RequireSession]
    public function guarded(?array $waitingRoom): JsonResponse
    {
        return $this->free($waitingRoom);
    }

    #[RequireSession]
    public function shop(Request $request, ?array $waitingRoom): Response
    {
        $body = json_encode(['ticket' => $waitingRoom['ticketId'] ?? null, 'headers' => $request->headers->all()]);

        return match ($request->getPathInfo()) {
            '/missing' => throw new NotFoundHttpException($body),
            '/stream' => new StreamedResponse(static fn () => print $body, 200, SHOP_HEADERS),
            default => new Response($body, 200, SHOP_HEADERS),
        };
    }
}

#[RequireSession]
class GuardedPages extends Pages
{
    public function __invoke(?array $waitingRoom): JsonResponse
    {
        return $this->free($waitingRoom);
    }
}

class InheritedPages extends GuardedPages
{
}

class OtherQueuePages extends GuardedPages
{
    #[RequireSession('q0000000000000000')]
    public function __invoke(?array $waitingRoom): JsonResponse
    {
        return $this->free($waitingRoom);
    }
}

$request = Request::createFromGlobals();
[, $name, $queueId] = explode('/', rawurldecode($request->getPathInfo())) + [2 => null];
$profile = json_decode(file_get_contents(dirname(__DIR__).'/profiles.json'), true)[$name] ?? null;

$request->attributes->set('_controller', match ($name) {
    'free' => 'Pages::free',
    'invokable' => 'GuardedPages',
    'inherited-action' => 'GuardedPages::free',
    'inherited-attribute' => 'InheritedPages::free',
    'other-queue' => 'OtherQueuePages',
    'closure' => #[RequireSession] static fn (?array $waitingRoom) => (new Pages())->free($waitingRoom),
    'fixed' => 'Pages::guarded',
    default => null === $profile ? 'Pages::shop' : 'Pages::guarded',
});

$events = new EventDispatcher();
$events->addSubscriber(new RequireSessionListener(
    url: getenv('WAITING_ROOM_URL'),
    queue: null === $profile ? getenv('QUEUE_ID') : static fn () => 'none' === $queueId ? null : $queueId,
    subject: isset($profile['pinsSubject']) ? static fn (Request $request) => $request->query->get('user') ?? $request->cookies->get('login') : null,
    publicUrl: getenv('WAITING_ROOM_PUBLIC_URL'),
    siteUrl: $profile['siteUrl'] ?? null,
    refusalStatus: $profile['refusalStatus'] ?? 401,
    failOpen: $profile['failOpen'] ?? 'lenient' === $name,
    timeoutSeconds: ($profile['timeoutMs'] ?? 30_000) / 1000,
    cacheSize: $profile['cacheSize'] ?? 10_000,
    siteKey: getenv('WAITING_ROOM_SITE_KEY') ?: null,
    clientAddress: 'lenient' === $name ? static fn (Request $request) => $request->headers->get('X-Visitor') : null,
));
$events->addListener('kernel.exception', static function (ExceptionEvent $event): void {
    if ($event->getThrowable() instanceof NotFoundHttpException) {
        $event->setResponse(new Response($event->getThrowable()->getMessage(), 404, SHOP_HEADERS));
    }
});
(new HttpKernel($events, new ControllerResolver()))->handle($request)->send();
