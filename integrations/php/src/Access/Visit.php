<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

use Symfony\Component\HttpFoundation\Request;

/**
 * The parts of a request that decide what happens to it.
 *
 * @internal
 */
final class Visit
{
    public const CODE_PARAMETER = 'wr_code';
    public const COOKIE_CHECK_PARAMETER = 'wr_check';
    public const COOKIE_PREFIX = 'wr_session_';

    public readonly string $origin;
    public readonly bool $wantsPage;
    public readonly bool $isRead;
    public readonly ?string $code;
    public readonly bool $checksCookie;

    private readonly string $path;
    private readonly string $sessionHeader;
    /** @var list<string> */
    private array $sitePairs = [];

    public function __construct(private readonly Request $request, ?string $siteUrl, string $queueId)
    {
        // Not getQueryString(), which sorts, renames and drops the site's parameters.
        [$this->path, $query] = explode('?', $request->getRequestUri(), 2) + [1 => ''];
        $steps = [];
        foreach ('' === $query ? [] : explode('&', $query) as $pair) {
            [$name, $value] = explode('=', $pair, 2) + [1 => ''];
            if (self::CODE_PARAMETER !== $name && self::COOKIE_CHECK_PARAMETER !== $name) {
                $this->sitePairs[] = $pair;
            } elseif ($request->isMethod('GET')) {
                $steps[$name] = $value;
            }
        }
        // A code starts with its queue's id. Another queue's is left for a guard further in.
        $code = $steps[self::CODE_PARAMETER] ?? null;
        $this->code = str_contains($code ?? '', '.') && !str_starts_with($code, "$queueId.") ? null : $code;
        $this->checksCookie = isset($steps[self::COOKIE_CHECK_PARAMETER]);
        $this->origin = $siteUrl ?? $request->getSchemeAndHttpHost();
        $this->sessionHeader = $request->headers->get('X-Session-Token') ?? '';
        $this->wantsPage = '' === $this->sessionHeader
            && str_contains($request->headers->get('Accept') ?? '', 'text/html');
        $this->isRead = $request->isMethodCacheable();
    }

    public function token(string $queueId): string
    {
        $cookie = $this->request->cookies->all()[self::COOKIE_PREFIX.$queueId] ?? '';

        return '' === $this->sessionHeader && \is_string($cookie) ? $cookie : $this->sessionHeader;
    }

    /** Without our parameters. The site's own stay byte for byte. */
    public function cleanUrl(string ...$added): string
    {
        $pairs = [...$this->sitePairs, ...$added];

        return $this->origin.$this->path.($pairs ? '?'.implode('&', $pairs) : '');
    }
}
