<?php

declare(strict_types=1);

namespace WaitingRoom;

use Psr\Log\LoggerInterface;
use Psr\Log\NullLogger;
use Symfony\Component\EventDispatcher\EventSubscriberInterface;
use Symfony\Component\HttpClient\HttpClient;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;
use Symfony\Component\HttpKernel\Event\ControllerEvent;
use Symfony\Component\HttpKernel\Event\ResponseEvent;
use Symfony\Component\HttpKernel\KernelEvents;
use WaitingRoom\Access\Answer;
use WaitingRoom\Access\Checker;
use WaitingRoom\Access\Replies;
use WaitingRoom\Access\Rules;
use WaitingRoom\Access\SharedCache;
use WaitingRoom\Access\Visit;

/** Enforces #[RequireSession]. */
final class RequireSessionListener implements EventSubscriberInterface
{
    public const SESSION_ATTRIBUTE = 'waitingRoom';

    private readonly string|\Closure|null $queue;
    private readonly ?\Closure $subject;
    private readonly ?string $siteUrl;
    private readonly Rules $rules;
    /** @var \WeakMap<Request, list<string>> not in the request's attributes, which the profiler stores */
    private readonly \WeakMap $cookies;

    /**
     * @param string $url where this server reaches the waiting room
     * @param string|(callable(Request): ?string)|null $queue null from a function lets the request in unchecked
     * @param (callable(Request): (string|int|null))|null $subject the signed-in user, who must be the ticket's subject
     * @param string|null $publicUrl where browsers reach the waiting room
     * @param string|null $siteUrl this site's origin, if requests do not show it
     * @param string|null $siteKey lets visitors enter an always-on queue with no trip through the line
     * @param (callable(Request): ?string)|null $clientAddress the visitor's address, by default Symfony's
     */
    public function __construct(
        string $url,
        string|callable|null $queue = null,
        ?callable $subject = null,
        ?string $publicUrl = null,
        ?string $siteUrl = null,
        int $refusalStatus = 401,
        bool $failOpen = false,
        float $timeoutSeconds = 1.0,
        int $cacheSize = 10_000,
        LoggerInterface $logger = new NullLogger(),
        #[\SensitiveParameter] ?string $siteKey = null,
        ?callable $clientAddress = null,
    ) {
        if (!preg_match('/^(wr_site_[!-~]+)?$/', $siteKey = trim($siteKey ?? ''))) {
            // Without the value, which may be another key.
            throw new \InvalidArgumentException('siteKey must be a site key, which starts with wr_site_');
        }
        if (\is_string($queue) && !preg_match(Rules::QUEUE_ID, $queue = trim($queue))) {
            throw new \InvalidArgumentException("queue must be a queue's id or a callable, not '$queue'");
        }
        if ($refusalStatus < 400 || $refusalStatus > 499) {
            throw new \InvalidArgumentException("refusalStatus must be a 4xx status, not $refusalStatus");
        }
        if ($timeoutSeconds <= 0 || $cacheSize < 0) {
            throw new \InvalidArgumentException('timeoutSeconds must be above 0, and cacheSize 0 or more');
        }
        $url = Address::checked('url', $url);
        $this->queue = null === $queue || \is_string($queue) ? $queue : $queue(...);
        $this->subject = $subject ? $subject(...) : null;
        $this->siteUrl = $siteUrl ? Address::checked('siteUrl', $siteUrl) : null;
        $this->cookies = new \WeakMap();
        $this->rules = new Rules(
            new Checker(HttpClient::create(Address::proxyOptions($url)), $url, $timeoutSeconds, new SharedCache($url, $cacheSize), $logger),
            Address::checked('publicUrl', $publicUrl ?: $url),
            $refusalStatus,
            $failOpen,
            new \SensitiveParameterValue($siteKey),
            $clientAddress ? $clientAddress(...) : static fn (Request $request): ?string => $request->getClientIp(),
        );
    }

    public static function getSubscribedEvents(): array
    {
        return [
            // Last, so that no other listener replaces a refusal with a controller of its own.
            KernelEvents::CONTROLLER => ['onController', -1024],
            // After those that set Cache-Control, and before Symfony 5.4 sends a streamed response.
            KernelEvents::RESPONSE => ['onResponse', -1020],
        ];
    }

    public function onController(ControllerEvent $event): void
    {
        $attribute = self::attributeOf($event->getController());
        if (null === $attribute) {
            return;
        }
        $request = $event->getRequest();
        $answer = $this->check($request, $attribute);
        if ($reply = $answer->reply) {
            $event->setController(static fn (): Response => $reply);
        } else {
            $request->attributes->set(self::SESSION_ATTRIBUTE, $answer->session);
            $this->cookies[$request] = $answer->cookies;
        }
    }

    public function onResponse(ResponseEvent $event): void
    {
        if ($cookies = $this->cookies[$event->getRequest()] ?? null) {
            Replies::addCookies($event->getResponse(), $cookies);
        }
    }

    private function check(Request $request, RequireSession $attribute): Answer
    {
        $queue = $attribute->queue ?? $this->queue
            ?? throw new \LogicException('Give a queue to #[RequireSession] or to RequireSessionListener');
        $queueId = \is_string($queue) ? $queue : $queue($request);
        if (null === $queueId) {
            return new Answer(admitted: true);
        }
        $queueId = (string) $queueId;
        $subject = $this->subject ? (string) ($this->subject)($request) : null;

        return $this->rules->decide(new Visit($request, $this->siteUrl, $queueId), $subject);
    }

    /** By reflection, because Symfony 5.4's event does not list attributes. */
    private static function attributeOf(callable $controller): ?RequireSession
    {
        $action = new \ReflectionFunction($controller(...));
        $attributes = $action->getAttributes(RequireSession::class);
        $class = $action->getClosureCalledClass();
        for (; $class && !$attributes; $class = $class->getParentClass()) {
            $attributes = $class->getAttributes(RequireSession::class);
        }

        return $attributes ? $attributes[0]->newInstance() : null;
    }
}
