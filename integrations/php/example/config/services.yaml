framework:
  router: { utf8: true }

services:
  _defaults: { autowire: true, autoconfigure: true }

  App\Shop: ~
  App\SaleController: { tags: [controller.service_arguments] }

  WaitingRoom\RequireSessionListener:
    arguments:
      $url: '%env(WAITING_ROOM_URL)%'
      $publicUrl: '%env(default::WAITING_ROOM_PUBLIC_URL)%'
      $queue: ['@App\Shop', queueOf]
      $subject: ['@App\Shop', userOf]

  WaitingRoom\Client:
    arguments:
      $url: '%env(WAITING_ROOM_URL)%'
      $publicUrl: '%env(default::WAITING_ROOM_PUBLIC_URL)%'
      $apiKey: '%env(WAITING_ROOM_API_KEY)%'

  WaitingRoom\WebhookVerifier:
    arguments:
      $secret: '%env(WAITING_ROOM_WEBHOOK_SECRET)%'
