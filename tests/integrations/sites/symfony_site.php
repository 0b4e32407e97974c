<?php

// The conformance suite's site on Symfony's HttpKernel. python_site.py describes its routes.

declare(strict_types=1);

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\JsonResponse;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpKernel\Controller\ControllerResolver;
use Symfony\Component\HttpKernel\HttpKernel;
use WaitingRoom\RequireSession;
use WaitingRoom\RequireSessionListener;

require dirname(__DIR__).'/vendor/autoload.php';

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
$profile = json_decode(file_get_contents(dirname(__DIR__).'/profiles.json'), true)[$name] ?? [];

$request->attributes->set('_controller', match ($name) {
    'free' => 'Pages::free',
    'invokable' => 'GuardedPages',
    'inherited-action' => 'GuardedPages::free',
    'inherited-attribute' => 'InheritedPages::free',
    'other-queue' => 'OtherQueuePages',
    'closure' => #[RequireSession] static fn (?array $waitingRoom) => (new Pages())->free($waitingRoom),
    default => 'Pages::guarded',
});

$events = new EventDispatcher();
$events->addSubscriber(new RequireSessionListener(
    url: getenv('WAITING_ROOM_URL'),
    queue: null === $queueId ? getenv('QUEUE_ID') : static fn () => 'none' === $queueId ? null : $queueId,
    subject: isset($profile['pinsSubject']) ? static fn (Request $request) => $request->query->get('user') : null,
    publicUrl: getenv('WAITING_ROOM_PUBLIC_URL'),
    siteUrl: $profile['siteUrl'] ?? null,
    refusalStatus: $profile['refusalStatus'] ?? 401,
    failOpen: $profile['failOpen'] ?? false,
    timeoutSeconds: ($profile['timeoutMs'] ?? 30_000) / 1000,
    cacheSize: $profile['cacheSize'] ?? 10_000,
));
(new HttpKernel($events, new ControllerResolver()))->handle($request)->send();
