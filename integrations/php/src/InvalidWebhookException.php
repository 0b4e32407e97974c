<?php

declare(strict_types=1);

namespace WaitingRoom;

use Symfony\Component\HttpKernel\Exception\BadRequestHttpException;

/** Left uncaught, it makes Symfony answer 400. */
final class InvalidWebhookException extends BadRequestHttpException
{
}
