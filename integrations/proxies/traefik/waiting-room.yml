# A site behind the waiting room, for Traefik's file provider. Change the lines marked "yours".

http:
  routers:
    # Every request comes here, and goes on to one of the routers below.
    site:
      rule: PathPrefix(`/`) # yours

    # Open to everyone: payment callbacks, health checks, static files. Keep the rule's second half:
    # a site may read /assets/..%2Fpay as /pay.
    open:
      parentRefs: [site]
      rule: PathRegexp(`^/(assets|payment/notify)(/|$)`) && !PathRegexp(`(?i)(/|\\|%2f|%5c)\.\.([/;\\]|%2f|%3b|%5c|$)`) # yours
      priority: 3
      middlewares: [no-identity]
      service: site

    preflight:
      parentRefs: [site]
      rule: Method(`OPTIONS`) && HeaderRegexp(`Access-Control-Request-Method`, `.`)
      priority: 2
      middlewares: [site-key, ask-with-body]
      service: site

    guarded:
      parentRefs: [site]
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [require-session]

    # A visitor has entered at the gate. No cache may hand their cookie to another.
    entering:
      parentRefs: [guarded]
      rule: HeaderRegexp(`Set-Cookie`, `.`)
      priority: 2
      middlewares: [no-store]
      service: site

    inside:
      parentRefs: [guarded]
      rule: PathPrefix(`/`)
      priority: 1
      service: site

  middlewares:
    require-session:
      chain:
        middlewares: [site-key, ask]

    site-key:
      headers:
        customRequestHeaders:
          X-Waiting-Room-Key: wr_site_yours # yours, for an always-on queue
          # The gate would believe a visitor's own copies of these.
          X-Waiting-Room-Address: ""
          X-Waiting-Room-Url: ""
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""
          X-Forwarded-Content-Length: ""

    ask:
      forwardAuth:
        address: &gate http://127.0.0.1:8080/gate/q0123456789abcdef?redirect=true # yours
        addAuthCookiesToResponse: [wr_session_q0123456789abcdef] # yours
        trustForwardHeader: false
        # Drops the request's headers that match, the key too, then adds the gate's. Broad, because
        # PHP and WSGI read X_Waiting_Room_Subject as X-Waiting-Room-Subject.
        authResponseHeadersRegex: (?i)^(x.waiting.room.|set-cookie$)

    # A real preflight has no body, and only this shows the gate whether there is one.
    ask-with-body:
      forwardAuth:
        address: *gate
        forwardBody: true
        maxBodySize: 1024
        trustForwardHeader: false
        authResponseHeadersRegex: (?i)^x.waiting.room.

    no-store:
      headers:
        customRequestHeaders:
          Set-Cookie: ""
        customResponseHeaders:
          Cache-Control: private, no-store
          Expires: ""
          CDN-Cache-Control: ""
          Cloudflare-CDN-Cache-Control: ""
          Surrogate-Control: ""
          X-Accel-Expires: ""

    # This middleware takes only exact names, so the template lists every spelling.
    no-identity:
      headers:
        customRequestHeaders:
          # {{ $marks := list "-" "_" "." }}
          # {{ range $name := list "Ticket" "Queue" "Tenant" "Subject" "Expires" }}
          # {{ range $a := $marks }}{{ range $b := $marks }}{{ range $c := $marks }}
          "X{{ $a }}Waiting{{ $b }}Room{{ $c }}{{ $name }}": ""
          # {{ end }}{{ end }}{{ end }}{{ end }}

  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000 # yours
