<?php

// Stands in for Composer's autoloader: Debian's Symfony, and the PSR-4 maps of our composer.json files.

declare(strict_types=1);

foreach (explode(' ', getenv('SYMFONY_PARTS')) as $part) {
    require_once "Symfony/$part/autoload.php";
}

foreach ([getenv('PACKAGE_FOLDER'), dirname(__DIR__)] as $folder) {
    $manifest = is_file("$folder/composer.json") ? json_decode(file_get_contents("$folder/composer.json"), true) : [];
    foreach ($manifest['autoload']['psr-4'] ?? [] as $prefix => $source) {
        spl_autoload_register(static function (string $class) use ($folder, $prefix, $source): void {
            $file = "$folder/$source".strtr(substr($class, strlen($prefix)), '\\', '/').'.php';
            if (str_starts_with($class, $prefix) && is_file($file)) {
                require $file;
            }
        });
    }
}

// A warning or a deprecation in our package fails the request.
set_error_handler(static fn (int $level, string $message, string $file): bool => str_starts_with($file, getenv('PACKAGE_FOLDER'))
    ? throw new ErrorException($message, 0, $level, $file)
    : true);
