# A site behind the waiting room, for Traefik's file provider. Change the lines marked "yours".

http:
  routers:
    guarded:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [require-session]
      service: site

    # Open to everyone: payment callbacks, health checks, static files. Keep the rule's second half:
    # a site may read /assets/..%2Fpay as /pay.
    open:
      rule: PathRegexp(`^/(assets|payment/notify)/`) && !PathRegexp(`(?i)(/|\\|%2f|%5c)\.\.([/;\\]|%2f|%3b|%5c|$)`) # yours
      priority: 2
      middlewares: [no-identity]
      service: site

  middlewares:
    require-session:
      forwardAuth:
        address: http://127.0.0.1:8080/gate/q0123456789abcdef?redirect=true # yours
        # Drops the visitor's headers that match, then adds the gate's. Broad, because PHP and
        # WSGI read X_Waiting_Room_Subject as X-Waiting-Room-Subject.
        authResponseHeadersRegex: (?i)^x.waiting.room.

    # This middleware takes only exact names, so the template lists every spelling.
    no-identity:
      headers:
        customRequestHeaders:
          # {{ $marks := list "-" "_" "." }}
          # {{ range $name := list "Ticket" "Queue" "Subject" "Expires" }}
          # {{ range $a := $marks }}{{ range $b := $marks }}{{ range $c := $marks }}
          "X{{ $a }}Waiting{{ $b }}Room{{ $c }}{{ $name }}": ""
          # {{ end }}{{ end }}{{ end }}{{ end }}

  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8000 # yours
