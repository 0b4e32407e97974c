<?php

declare(strict_types=1);

namespace WaitingRoom;

/** @internal */
final class Address
{
    /** The site's `http_proxy` would see every token and key. Over HTTPS it sees only a tunnel. */
    public static function proxyOptions(string $url): array
    {
        return 0 === stripos($url, 'https:') ? [] : ['no_proxy' => '*'];
    }

    /** An address from the configuration, without its trailing slash. */
    public static function checked(string $option, string $url): string
    {
        if (!preg_match('~^https?://[^/]~i', $url = trim($url))) {
            throw new \InvalidArgumentException("$option must start with https:// or http://, not '$url'");
        }
        if (!preg_match('~^https?://([^@:/?#\s]+|\[[^@/\s]+\])(:\d+)?(/[^?#]*)?$~i', $url)) {
            // Without the value, which may hold a password.
            throw new \InvalidArgumentException("$option takes a host, port and path, with no user name, ? or #");
        }

        return rtrim($url, '/');
    }
}
