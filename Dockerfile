FROM python:3.11-slim AS build
RUN python -m venv /opt/waiting-room
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY admin admin
COPY integrations integrations
COPY waiting_room waiting_room
# As constraints, the lock pins what the service needs and leaves out the development tools.
RUN /opt/waiting-room/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home waiting-room \
    && install --directory --owner waiting-room /secrets /data
COPY --from=build /opt/waiting-room /opt/waiting-room
ENV PATH=/opt/waiting-room/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    WAITING_ROOM_HOST=0.0.0.0 \
    WAITING_ROOM_DATA_DIR=/data
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('WAITING_ROOM_PORT') or 8080), timeout=4); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["waiting-room", "serve"]
