<?php

declare(strict_types=1);

namespace App;

use Psr\Cache\CacheItemPoolInterface;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;

/** Stands in for your database and your login. It has no transactions and checks no password. */
final class Shop
{
    public function __construct(private readonly CacheItemPoolInterface $records)
    {
    }

    public function userOf(Request $request): ?string
    {
        return $request->cookies->get('user');
    }

    public function queueOf(Request $request): string
    {
        return $this->get('match', $request->attributes->get('match'))['queueId'];
    }

    public function find(string $kind, string $id): ?array
    {
        return $this->records->getItem($kind.rawurlencode(".$id"))->get();
    }

    public function get(string $kind, string $id): array
    {
        return $this->find($kind, $id) ?? throw new NotFoundHttpException("No such $kind");
    }

    public function save(string $kind, string $id, array $record): void
    {
        $this->records->save($this->records->getItem($kind.rawurlencode(".$id"))->set($record));
    }
}
