publish: { path: '/matches/{match}/publish', methods: POST, controller: 'App\SaleController::publish' }
buy: { path: '/matches/{match}/buy', methods: GET, controller: 'App\SaleController::buy' }
checkout: { path: '/matches/{match}/checkout', methods: GET, controller: 'App\SaleController::checkout' }
pay: { path: '/matches/{match}/checkout', methods: POST, controller: 'App\SaleController::pay' }
paid: { path: '/payments/{payment}/callback', methods: POST, controller: 'App\SaleController::paid' }
events: { path: '/waiting-room/events', methods: POST, controller: 'App\SaleController::events' }
