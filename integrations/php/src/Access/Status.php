<?php

declare(strict_types=1);

namespace WaitingRoom\Access;

/**
 * What was last known of a queue.
 *
 * @internal
 */
final class Status
{
    /** These open only GET and HEAD. */
    private const DEFAULT_OPEN_PATHS = ['/robots.txt', '/favicon.ico', '/.well-known/*'];
    /** What a site might read as another path than the one that we matched. */
    private const AMBIGUOUS = '~/\.\.?(?:/|$)|[\\\\;#\x00-\x20]|%(?:2[35ef]|3[bf]|5c|[01])~i';

    /** @param list<string> $openPaths */
    public function __construct(
        public readonly bool $alwaysOn = false,
        public readonly array $openPaths = [],
        public readonly float $goodUntil = 0,
        public readonly bool $hasFailed = false,
    ) {
    }

    public function opens(Visit $visit): bool
    {
        $path = rawurldecode($visit->path);
        foreach ($this->openPaths as $pattern) {
            $fitsTheMethod = $visit->isRead || !\in_array($pattern, self::DEFAULT_OPEN_PATHS, true);
            if ($fitsTheMethod && self::matches(rawurldecode($pattern), $path)) {
                return 0 === preg_match(self::AMBIGUOUS, $visit->path);
            }
        }

        return false;
    }

    /** With no regular expression, which could backtrack without end over many stars. */
    private static function matches(string $pattern, string $path): bool
    {
        $parts = explode('*', $pattern);
        [$first, $last] = [array_shift($parts), array_pop($parts)];
        if (null === $last || !str_starts_with($path, $first)) {
            return $path === $pattern;
        }
        $end = \strlen($first);
        foreach ($parts as $part) {
            if (false === $start = strpos($path, $part, $end)) {
                return false;
            }
            $end = $start + \strlen($part);
        }

        return str_ends_with(substr($path, $end), $last);
    }
}
