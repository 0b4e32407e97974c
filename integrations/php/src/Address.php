<?php

declare(strict_types=1);

namespace WaitingRoom;

/** @internal */
final class Address
{
    /** An address from the configuration, without its trailing slash. */
    public static function checked(string $option, string $url): string
    {
        if (!preg_match('~^https?://[^/]~i', $url = trim($url))) {
            throw new \InvalidArgumentException("$option must start with https:// or http://, not '$url'");
        }

        return rtrim($url, '/');
    }
}
