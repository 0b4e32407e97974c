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
    public const COOKIE_PREFIX = 'wr_session_';
    public const CREDENTIAL = '#^[A-Za-z0-9._~+/=-]{1,4096}$#D';
    private const OUR_PARAMETERS = ['wr_code', 'wr_check', 'wr_referrer'];
    private const MAX_REFERRER_LENGTH = 512;

    public readonly string $method;
    public readonly string $origin;
    public readonly string $path;
    public readonly string $query;
    public readonly string $sessionHeader;
    public readonly string $cookies;
    /** @var list<string> the oldest first. After a change of `cookieDomain`, a browser has two for a while. */
    public readonly array $cookieTokens;
    public readonly string $token;
    public readonly bool $wantsPage;
    public readonly bool $isRead;
    public readonly bool $isOnTheWayBack;
    /** Without our parameters. The site's own stay byte for byte. */
    public readonly string $cleanUrl;

    public function __construct(public readonly Request $request, ?string $siteUrl, public readonly string $queueId)
    {
        $this->method = $request->getRealMethod();
        $this->isRead = \in_array($this->method, ['GET', 'HEAD'], true);
        preg_match('~^(.*?//[^/]*)(.*)~', self::escaped($siteUrl ?? $request->getSchemeAndHttpHost()), $site);
        $this->origin = strtolower($site[1]);
        // Not getQueryString(), which sorts, renames and drops the site's parameters.
        [$path, $this->query] = explode('?', self::escaped($request->getRequestUri()), 2) + [1 => ''];
        $this->path = $site[2].(str_starts_with($path, '/') ? $path : "/$path");

        $steps = $sitePairs = [];
        foreach ('' === $this->query ? [] : explode('&', $this->query) as $pair) {
            [$name, $value] = explode('=', $pair, 2) + [1 => ''];
            if (!\in_array($name, self::OUR_PARAMETERS, true)) {
                $sitePairs[] = $pair;
            } elseif ('GET' === $this->method) {
                $steps[$name] = $value;
            }
        }
        $this->cleanUrl = $this->origin.$this->path.($sitePairs ? '?'.implode('&', $sitePairs) : '');
        // A code starts with its queue's id. Another queue's is left for a guard further in.
        $code = $steps['wr_code'] ?? null;
        $this->isOnTheWayBack = isset($steps['wr_check'])
            || (null !== $code && (!str_contains($code, '.') || str_starts_with($code, "$queueId.")));

        // PHP keeps only the first cookie of a name. A request made in a test has no header.
        $this->cookies = $this->header('Cookie') ?: http_build_query($request->cookies->all(), '', '; ');
        preg_match_all('/(?:^|;)\s*'.preg_quote(self::COOKIE_PREFIX.$queueId, '/').'=([^;\s]*)/', $this->cookies, $found);
        $this->cookieTokens = \array_slice($found[1], -2);
        $this->sessionHeader = $this->header('X-Session-Token');
        $this->token = '' === $this->sessionHeader ? (string) end($found[1]) : $this->sessionHeader;
        $this->wantsPage = '' === $this->sessionHeader && str_contains($this->header('Accept'), 'text/html');
    }

    public static function escaped(string $text, string $characters = '/[^!-~]/'): string
    {
        return preg_replace_callback($characters, static fn (array $found): string => rawurlencode($found[0]), $text);
    }

    public function header(string $name): string
    {
        return (string) $this->request->headers->get($name);
    }

    /** A person's browser that opens a page, with nothing that could let it in. */
    public function isNewcomer(): bool
    {
        return '' === $this->token && !$this->isOnTheWayBack && $this->isRead && $this->wantsPage
            && \in_array($this->header('Sec-Fetch-Mode'), ['', 'navigate'], true)
            && '' === $this->header('HX-Request')
            && !preg_match('/bot|spider|slurp|google/i', $this->header('User-Agent'));
    }

    /** The line, and from there this page. */
    public function waitingPage(string $publicUrl): string
    {
        $page = "$publicUrl/wait/$this->queueId?returnTo=".rawurlencode($this->cleanUrl);
        $referrer = $this->header('Referer');
        $referrer = \strlen($referrer) > self::MAX_REFERRER_LENGTH ? explode('?', $referrer)[0] : $referrer;
        $isKept = \strlen($referrer) <= self::MAX_REFERRER_LENGTH
            && preg_match('#^(https?|android-app)://[!-~]+$#D', $referrer)
            && !str_starts_with($referrer, "$this->origin/") && !str_starts_with($referrer, "$publicUrl/");

        return $isKept ? "$page&referrer=".rawurlencode($referrer) : $page;
    }
}
